#include "protocol/text.hpp"

#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>

namespace miftah {

std::string lowered(std::string_view text) {
  std::string lower(text);
  std::transform(lower.begin(), lower.end(), lower.begin(), to_lower);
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
  constexpr std::size_t kLongest = 5119;
  if (text.empty() || text.size() > kLongest) return std::nullopt;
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

std::optional<double> parse_double(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end())
    return std::isnan(number) ? std::nullopt : std::optional(number);
  const std::optional<long double> wide = parse_float(text);  // it takes a plus sign and hexadecimal too
  if (!wide) return std::nullopt;
  number = static_cast<double>(*wide);
  if (std::isinf(number) != std::isinf(*wide) || (number == 0) != (*wide == 0)) return std::nullopt;
  return number;
}

Decimal::Decimal(double number) {
  size_ = std::to_chars(digits_.begin(), digits_.end(), number).ptr - digits_.begin();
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
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return shown;
}

}  // namespace miftah
