#include "protocol/text.hpp"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>

namespace miftah {
namespace {

constexpr std::size_t kLongestFloat = 5119;

// Rewrites d.ddde+dd in place, without its exponent where Redis would show none. Returns the new end.
char* respell(char* begin, char* end) {
  char* const mark = std::find(begin, end, 'e');
  int magnitude = 0;
  std::from_chars(mark + 2, end, magnitude);
  const int exponent = mark[1] == '-' ? -magnitude : magnitude;
  const int count = std::max(static_cast<int>(mark - begin) - 1, 1);
  const int places = count - 1 - exponent;
  if (places <= 0 ? places < -7 : places >= 7 && magnitude >= 4) {
    return std::to_chars(mark + 2, end, magnitude).ptr;
  }
  std::array<char, 17> digits;
  std::remove_copy(begin, mark, digits.begin(), '.');
  if (places <= 0) return std::fill_n(std::copy_n(digits.begin(), count, begin), -places, '0');
  const int before_point = std::max(exponent + 1, 0);
  char* at = before_point > 0 ? std::copy_n(digits.begin(), before_point, begin) : std::fill_n(begin, 1, '0');
  *at++ = '.';
  at = std::fill_n(at, places - (count - before_point), '0');
  return std::copy_n(digits.begin() + before_point, count - before_point, at);
}

}  // namespace

std::string lowered(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), to_lower);
  return lower;
}

[[gnu::flatten]] std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  if (text.starts_with("-0") || (text.size() > 1 && text.front() == '0')) return std::nullopt;
  return number;
}

std::optional<long double> parse_float(std::string_view text) {
  if (text.empty() || text.size() > kLongestFloat) return std::nullopt;
  if (std::isspace(static_cast<unsigned char>(text.front())) != 0) return std::nullopt;
  const std::string terminated(text);
  char* end = nullptr;
  errno = 0;
  const long double number = std::strtold(terminated.c_str(), &end);
  const bool out_of_range = errno == ERANGE && (std::isinf(number) || number == 0);
  if (end != terminated.c_str() + terminated.size() || out_of_range || std::isnan(number)) {
    return std::nullopt;
  }
  return number;
}

std::optional<double> parse_double(std::string_view text, OutOfRange out_of_range) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  if (const auto whole = parse_integer(text)) return static_cast<double>(*whole);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc::invalid_argument || end != text.end() || std::isnan(number)) return std::nullopt;
  if (error == std::errc()) return number;
  if (out_of_range == OutOfRange::Refused) return std::nullopt;
  return std::strtod(std::string(text.substr(0, kLongestFloat)).c_str(), nullptr);
}

Decimal::Decimal(double number) {
  const auto write = [&](auto... how) {
    size_ = std::to_chars(digits_.begin(), digits_.end(), how...).ptr - digits_.begin();
  };
  const auto whole = std::abs(number) <= 0x1p62 ? static_cast<std::int64_t>(number) : 0;
  if (whole != 0 && static_cast<double>(whole) == number) {
    write(whole);
  } else if (number == 0 || !std::isfinite(number)) {
    write(number);
  } else {
    write(number, std::chars_format::scientific);
    size_ = respell(digits_.data() + (number < 0 ? 1 : 0), digits_.data() + size_) - digits_.data();
  }
}

std::string plain_decimal(long double number) {
  // Not fmt, whose version 9 gets some long doubles wrong.
  std::array<char, 5000> digits;
  std::string text(digits.data(), std::snprintf(digits.data(), digits.size(), "%.17Lf", number));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text == "-0" ? "0" : text;
}

std::string printable(std::string_view text, std::size_t limit) {
  std::string shown(text.substr(0, limit));
  std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return shown;
}

}  // namespace miftah
