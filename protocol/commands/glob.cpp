#include "protocol/commands/glob.hpp"

#include <algorithm>

namespace miftah {
namespace {

// Takes a class, from after its '[', off the pattern. One that is not closed runs to the pattern's end.
bool take_class(std::string_view& pattern, char c) {
  const bool negated = pattern.starts_with('^');
  if (negated) pattern.remove_prefix(1);
  bool found = false;
  while (!pattern.empty() && pattern.front() != ']') {
    std::size_t length = 1;
    if (pattern.front() == '\\' && pattern.size() >= 2) {
      length = 2;
      found |= pattern[1] == c;
    } else if (pattern.size() >= 3 && pattern[1] == '-') {
      length = 3;
      const auto [low, high] = std::minmax<unsigned char>(
          {static_cast<unsigned char>(pattern[0]), static_cast<unsigned char>(pattern[2])});
      found |= static_cast<unsigned char>(c) >= low && static_cast<unsigned char>(c) <= high;
    } else {
      found |= pattern.front() == c;
    }
    pattern.remove_prefix(length);
  }
  if (!pattern.empty()) pattern.remove_prefix(1);
  return found != negated;
}

// Takes one element, other than a star, off the pattern and says whether it matches `c`.
bool take_element(std::string_view& pattern, char c) {
  char first = pattern.front();
  pattern.remove_prefix(1);
  if (first == '?') return true;
  if (first == '[') return take_class(pattern, c);
  if (first == '\\' && !pattern.empty()) {
    first = pattern.front();
    pattern.remove_prefix(1);
  }
  return first == c;
}

}  // namespace

bool glob_matches(std::string_view pattern, std::string_view text) {
  // Only the latest star ever needs to take more: whatever an earlier one could take, it can too.
  std::string_view after_star;
  std::string_view not_starred;
  while (!text.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      if (pattern.empty()) return true;
      after_star = pattern;
      not_starred = text;
    } else if (!pattern.empty() && take_element(pattern, text.front())) {
      text.remove_prefix(1);
    } else if (!after_star.empty()) {
      not_starred.remove_prefix(1);
      text = not_starred;
      pattern = after_star;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace miftah
