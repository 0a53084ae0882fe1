#include "protocol/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

namespace miftah {
namespace {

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

std::string printable(std::string_view text, std::size_t limit) {
  std::string shown(text.substr(0, limit));
  std::ranges::replace_if(shown, [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return shown;
}

}  // namespace miftah
