#include "protocol/text.hpp"

#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>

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

std::string printable(std::string_view text, std::size_t limit) {
  std::string shown(text.substr(0, limit));
  std::replace_if(
      shown.begin(), shown.end(), [](unsigned char c) { return std::iscntrl(c) != 0; }, ' ');
  return shown;
}

}  // namespace miftah
