// Redis's inline commands: a line of words, which may be quoted.

#include <charconv>

#include "protocol/parser.hpp"
#include "protocol/text.hpp"

namespace miftah {
namespace {

constexpr std::size_t kMaxInlineBytes = 64 * kKiB;
constexpr std::string_view kBeforeWord = " \t\r\v\f";
constexpr std::string_view kAfterWord = " \t\r";
constexpr std::string_view kQuotes = "\"'";

char take_byte(std::string_view& line) {
  const char byte = line.front();
  line.remove_prefix(1);
  return byte;
}

// Takes what follows a backslash in double quotes, and returns the byte that it stands for.
char take_escape(std::string_view& line) {
  constexpr std::string_view kLetters = "nrtba";
  constexpr std::string_view kControls = "\n\r\t\b\a";
  const char first = take_byte(line);
  unsigned char code = 0;
  if (first == 'x' && line.size() >= 2 &&
      std::from_chars(line.data(), line.data() + 2, code, 16).ptr == line.data() + 2) {
    line.remove_prefix(2);
    return static_cast<char>(code);
  }
  const std::size_t letter = kLetters.find(first);
  return letter == std::string_view::npos ? first : kControls[letter];
}

// Takes the rest of a quoted stretch, and adds it to the word. False if the quote is never closed.
bool take_quoted(std::string_view& line, char quote, std::pmr::string& word) {
  while (!line.empty()) {
    const char byte = take_byte(line);
    if (byte == quote) return true;
    const bool escapes = byte == '\\' && !line.empty() && (quote == '"' || line.front() == quote);
    word += escapes ? take_escape(line) : byte;
  }
  return false;
}

// False if a quote is never closed.
bool take_word(std::string_view& line, Words& words) {
  const std::string_view plain = line.substr(0, line.find_first_of(kAfterWord));
  if (plain.find_first_of(kQuotes) == std::string_view::npos) {
    words.push_back(plain);
    line.remove_prefix(plain.size());
    return true;
  }
  std::pmr::string& word = words.make_storage();
  while (!line.empty() && !kAfterWord.contains(line.front())) {
    const char byte = take_byte(line);
    if (!kQuotes.contains(byte)) {
      word += byte;
    } else if (!take_quoted(line, byte, word)) {
      return false;
    }
  }
  words.emplace_back(word);
  return true;
}

}  // namespace

Parsed RespParser::parse_inline(std::string_view input, bool before_auth, Words& words) {
  const std::size_t limit = before_auth ? kMaxBytesBeforeAuth : kMaxInlineBytes;
  std::string_view line = input.substr(0, input.substr(0, limit + 1).find('\n'));
  if (line.size() > limit) return {.outcome = Parse::Malformed, .error = "too big inline request"};
  if (line.size() == input.size()) return {.outcome = Parse::NeedMore};

  Parsed parsed{.outcome = Parse::Complete, .length = static_cast<std::uint32_t>(line.size() + 1)};
  const std::size_t first = words.size();
  for (std::size_t start = 0; (start = line.find_first_not_of(kBeforeWord)) != std::string_view::npos;) {
    line.remove_prefix(start);
    if (!take_word(line, words))
      return {.outcome = Parse::Malformed, .error = "unbalanced quotes in request"};
  }
  if (words.size() == first) return parsed;
  if (is_word(words[first], "post") || is_host_header(words[first])) {
    return {.outcome = Parse::Malformed, .error = "this is not an HTTP server"};
  }
  parsed.spec = &find_command(words[first]);
  return parsed;
}

bool is_host_header(std::string_view first_word) {
  return is_word(first_word.substr(0, 5), "host:");
}

}  // namespace miftah
