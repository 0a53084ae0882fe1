#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "protocol/parser.hpp"

namespace miftah::test {

inline void expect(bool holds) {
  if (!holds) std::abort();
}

// The words of each request, when the input arrives `piece` bytes at a time.
template <typename Parser>
std::vector<std::string> parse_all(std::string_view input, std::size_t piece, bool before_auth) {
  Parser parser;
  std::vector<std::string> found;
  std::size_t consumed = 0;
  for (std::size_t arrived = 0; arrived < input.size();) {
    arrived = std::min(input.size(), arrived + piece);
    for (Words words;; words.clear()) {
      // A copy of exactly this size, so that the sanitizer sees a read past its end.
      const std::vector<char> unread(input.begin() + consumed, input.begin() + arrived);
      const Parsed parsed = parser.parse({unread.data(), unread.size()}, before_auth, words);
      if (parsed.outcome == Parse::NeedMore) break;
      if (parsed.outcome == Parse::Malformed) {
        found.emplace_back(parsed.error);
        return found;
      }
      expect(parsed.length > 0 && parsed.length <= unread.size());
      consumed += parsed.length;
      found.insert(found.end(), words.begin(), words.end());
      if (!words.empty()) found.push_back(std::to_string(parsed.spec->id));
    }
  }
  return found;
}

// The first byte chooses how the rest is split, which must make no difference.
template <typename Parser>
void check_splits(std::string_view input) {
  if (input.empty()) return;
  const auto choice = static_cast<unsigned char>(input.front());
  const bool before_auth = choice >= 128;
  input.remove_prefix(1);
  expect(parse_all<Parser>(input, choice % 16 + 1, before_auth) ==
         parse_all<Parser>(input, input.size(), before_auth));
}

}  // namespace miftah::test
