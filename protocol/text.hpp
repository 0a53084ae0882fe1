#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace miftah {

constexpr char to_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c;
}

// Whether `text` is `lower_case` in any letter case.
constexpr bool is_word(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, [](char a, char b) { return to_lower(a) == b; });
}

std::string lowered(std::string_view text);

// Canonical decimal only, as in Redis: no plus sign, spaces or leading zeros.
std::optional<std::int64_t> parse_integer(std::string_view text);

// The shortest text that reads back as the same number, spelled as Redis spells a score.
class Decimal {
 public:
  explicit Decimal(double number);
  std::string_view view() const { return {digits_.data(), size_}; }

 private:
  std::array<char, 40> digits_;
  std::size_t size_;
};

// The start of a client's text, fit to quote in an error: control bytes become spaces.
std::string printable(std::string_view text, std::size_t limit = 128);

}  // namespace miftah
