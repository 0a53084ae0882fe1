#include <utility>

#include "protocol/parser.hpp"
#include "store/bytes.hpp"

namespace miftah {
namespace {

bool is_blank(char c) {
  return c == ' ' || c == '\t';
}

// Whether any of the eight bytes is a space or below.
bool may_hold_blank(std::uint64_t bytes) {
  return ((bytes - 0x2121212121212121) & ~bytes & 0x8080808080808080) != 0;
}

void skip_blanks(std::string_view& line) {
  while (!line.empty() && is_blank(line.front())) line.remove_prefix(1);
}

std::string_view take_word(std::string_view& line) {
  std::size_t length = 0;
  while (length + 8 <= line.size() && !may_hold_blank(load<std::uint64_t>(&line[length]))) length += 8;
  while (length < line.size() && !is_blank(line[length])) ++length;
  const std::string_view word(line.data(), length);
  line.remove_prefix(length);
  skip_blanks(line);
  return word;
}

// What is left after the command's own words becomes one more: its value, or the proof of a word too many.
const CommandSpec* split(std::string_view line, Words& words) {
  while (!line.empty() && (is_blank(line.back()) || line.back() == '\r')) line.remove_suffix(1);
  skip_blanks(line);
  if (line.empty()) return nullptr;

  // By its two halves: a copy of the whole view is one wide load, which must wait for two narrow stores.
  const auto add = [&](std::string_view word) { words.emplace_back(word.data(), word.size()); };
  const std::string_view name = take_word(line);
  add(name);
  const CommandSpec& spec = find_command(name);
  unsigned wanted = spec.min_args - (spec.is(kEndsInText) ? 1 : 0);
  for (; wanted > 0 && !line.empty(); --wanted) add(take_word(line));
  if (!line.empty()) add(line);
  return &spec;
}

}  // namespace

Parsed LineParser::parse(std::string_view input, bool before_auth, Words& words) {
  if (input.empty()) return {.outcome = Parse::NeedMore};
  const std::size_t newline = input.find('\n', std::exchange(scanned_, 0));
  const bool whole = newline != std::string_view::npos;
  const auto length = static_cast<std::uint32_t>(whole ? newline + 1 : input.size());

  if (skipping_) {
    skipping_ = !whole;
    return {.outcome = Parse::Complete, .length = length};
  }
  if ((whole ? newline : input.size()) > (before_auth ? kMaxBytesBeforeAuth : kMaxLineBytes)) {
    skipping_ = !whole;
    return {.outcome = Parse::Malformed,
            .length = length,
            .error = before_auth ? "the line is too long: the limit before AUTH is 16 KiB"
                                 : "the line is too long: the limit is 65 MiB"};
  }
  if (!whole) {
    scanned_ = length;
    return {.outcome = Parse::NeedMore};
  }
  return {.outcome = Parse::Complete, .length = length, .spec = split(input.substr(0, newline), words)};
}

}  // namespace miftah
