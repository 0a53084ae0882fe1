#pragma once

#include <algorithm>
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
  return std::equal(text.begin(), text.end(), lower_case.begin(), lower_case.end(),
                    [](char a, char b) { return to_lower(a) == b; });
}

std::string lowered(std::string_view text);

// Canonical decimal only, as in Redis: no plus sign, spaces or leading zeros.
std::optional<std::int64_t> parse_integer(std::string_view text);
std::optional<long double> parse_float(std::string_view text);

// The start of a client's text, fit to quote in an error: control bytes become spaces.
std::string printable(std::string_view text, std::size_t limit = 128);

}  // namespace miftah
