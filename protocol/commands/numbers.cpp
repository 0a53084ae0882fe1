#include "protocol/commands/numbers.hpp"

#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>

#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

constexpr std::size_t kLongestFloat = 5119;

std::string plain_decimal(long double number) {
  // Not fmt, whose version 9 gets some long doubles wrong.
  std::array<char, 5000> digits;
  std::string text(digits.data(), std::snprintf(digits.data(), digits.size(), "%.17Lf", number));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text == "-0" ? "0" : text;
}

}  // namespace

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

std::optional<std::string> add_floats(const Call& call, long double a, long double b) {
  if (std::isfinite(a + b)) return plain_decimal(a + b);
  call.reply.error("ERR increment would produce NaN or Infinity");
  return std::nullopt;
}

std::expected<Millis, std::string_view> parse_timeout(std::string_view word, TimeoutIn unit, Millis start) {
  const std::optional<std::int64_t> whole = parse_integer(word);
  if (!whole && unit == TimeoutIn::Milliseconds)
    return std::unexpected("ERR timeout is not an integer or out of range");
  const std::optional<long double> number = whole ? *whole : parse_float(word);
  if (!number) return std::unexpected("ERR timeout is not a float or out of range");
  const long double millis = unit == TimeoutIn::Seconds ? std::ceil(*number * 1000) : *number;
  if (millis < 0) return std::unexpected("ERR timeout is negative");
  if (millis + start > INT64_MAX) return std::unexpected("ERR timeout is out of range");
  return static_cast<Millis>(millis);
}

}  // namespace miftah::commands
