#include <utility>

#include "protocol/parser.hpp"
#include "store/bytes.hpp"

namespace miftah {
namespace {

constexpr std::uint16_t kCrLf = '\r' | '\n' << 8;
constexpr Parsed kNeedMore{.outcome = Parse::NeedMore};

Parsed malformed(const char* error, std::size_t at = 0) {
  return {.outcome = Parse::Malformed, .length = static_cast<std::uint32_t>(at), .error = error};
}

// Reads "<digits>\r\n" and moves `at` past it.
inline Parse read_length(const char*& at, const char* end, std::size_t& length) {
  constexpr std::ptrdiff_t kMaxDigits = 18;
  if (end - at >= 4) [[likely]] {  // nearly all have one digit or two
    const unsigned first = at[0] - '0';
    const unsigned second = at[1] - '0';
    const bool has_two = second < 10;
    if (first < 10 && load<std::uint16_t>(at + (has_two ? 2 : 1)) == kCrLf) [[likely]] {
      length = has_two ? first * 10 + second : first;
      at += has_two ? 4 : 3;
      return Parse::Complete;
    }
  }
  const char* const first = at;
  for (length = 0; at < end && *at >= '0' && *at <= '9'; ++at) {
    if (at - first == kMaxDigits) return Parse::Malformed;
    length = length * 10 + (*at - '0');
  }
  if (end - at < 2) return at == end || *at == '\r' ? Parse::NeedMore : Parse::Malformed;
  if (at == first || load<std::uint16_t>(at) != kCrLf) return Parse::Malformed;
  at += 2;
  return Parse::Complete;
}

}  // namespace

Parsed RespParser::parse(std::string_view input, bool before_auth, Words& words) {
  if (skipping_ != Skipping::No) return skip(input);
  // Views from an earlier call would be stale, so a resumed request is first only scanned to its end.
  if (missing_args_ > 0) [[unlikely]] {
    if (const Parsed rest = scan_arguments(input, before_auth, nullptr); rest.outcome != Parse::Complete) {
      return rest;
    }
  }
  if (input.size() < 2) [[unlikely]] {
    if (input.empty() || input.front() == '*') return kNeedMore;
  }
  if (input.front() != '*') [[unlikely]] {
    const std::size_t blanks = std::min(input.find_first_not_of(" \t\r\n"), input.size());
    if (blanks == 0) return parse_inline(input, before_auth, words);
    return {.outcome = Parse::Complete, .length = static_cast<std::uint32_t>(blanks)};
  }

  const bool negative = input[1] == '-';  // a null array, which like an empty one asks for nothing
  const char* at = input.begin() + (negative ? 2 : 1);
  std::size_t count = 0;
  const Parse header = read_length(at, input.end(), count);
  if (header == Parse::NeedMore) return kNeedMore;
  if (negative) count = 0;
  if (header == Parse::Malformed || count > kMaxArgs) return malformed("invalid multibulk length");
  if (before_auth && count > kMaxBytesBeforeAuth) {
    return malformed("unauthenticated multibulk length");
  }

  scanned_ = static_cast<std::uint32_t>(at - input.begin());
  missing_args_ = static_cast<std::uint32_t>(count);
  const std::size_t first = words.size();
  // The count is only a claim, but no word takes less than six bytes.
  if (first + count > words.capacity()) words.reserve(first + std::min(count, input.size() / 6));
  Parsed parsed = scan_arguments(input, before_auth, &words);
  if (parsed.outcome == Parse::Complete && count > 0) parsed.spec = &find_command(words[first]);
  return parsed;
}

const CommandSpec& RespParser::peek(std::string_view partial) {
  const std::size_t name = partial.find('\n', partial.find('$')) + 1;
  return find_command(partial.substr(name, partial.substr(name, 32).find('\r')));
}

Parsed RespParser::skip(std::string_view input) {
  const char* at = input.begin();
  while (at < input.end() && skipping_ != Skipping::No) {
    if (scanned_ == 0) {
      const char* after = at + 1;
      std::size_t number = 0;
      const Parse header = read_length(after, input.end(), number);
      if (header == Parse::NeedMore) break;
      if (header == Parse::Malformed || number > kMaxRequestBytes) return malformed("invalid bulk length");
      const bool is_count = std::exchange(skipping_, Skipping::Arguments) == Skipping::Count;
      missing_args_ = is_count ? static_cast<std::uint32_t>(number) : missing_args_ - 1;
      scanned_ = is_count ? 0 : static_cast<std::uint32_t>(number + 2);
      at = after;
    }
    const auto skipped = static_cast<std::uint32_t>(std::min<std::size_t>(scanned_, input.end() - at));
    at += skipped;
    scanned_ -= skipped;
    if (scanned_ == 0 && missing_args_ == 0) skipping_ = Skipping::No;
  }
  if (at == input.begin()) return kNeedMore;
  return {.outcome = Parse::Complete, .length = static_cast<std::uint32_t>(at - input.begin())};
}

inline Parsed RespParser::scan_arguments(std::string_view input, bool before_auth, Words* words) {
  const std::size_t limit = before_auth ? kMaxBytesBeforeAuth : kMaxRequestBytes;
  const char* const end = input.end();
  const char* at = input.begin() + scanned_;
  for (std::uint32_t missing = missing_args_; missing > 0; --missing) {
    const std::size_t start = at - input.begin();
    std::size_t length = 0;
    const auto need_more = [&] {
      awaited_ = static_cast<std::uint32_t>(start + std::min(length, kMaxValueBytes));
      scanned_ = static_cast<std::uint32_t>(start);
      missing_args_ = missing;
      return kNeedMore;
    };
    if (at == end) return need_more();
    if (*at++ != '$') return malformed("expected '$', got '{}'", start);
    const Parse header = read_length(at, end, length);
    if (header == Parse::NeedMore) return need_more();
    if (header == Parse::Malformed) return malformed("invalid bulk length");
    if (at - input.begin() + length + 2 > limit || length > kMaxValueBytes) [[unlikely]] {
      if (before_auth) return malformed("unauthenticated bulk length");
      return malformed(length > kMaxValueBytes ? "invalid bulk length (a value is at most 64 MiB)"
                                               : "the request is larger than 128 MiB");
    }
    if (static_cast<std::size_t>(end - at) < length + 2) return need_more();
    if (load<std::uint16_t>(at + length) != kCrLf) return malformed("invalid CRLF in request");
    if (words != nullptr) words->emplace_back(at, length);
    at += length + 2;
  }
  missing_args_ = 0;
  return {.outcome = Parse::Complete, .length = static_cast<std::uint32_t>(at - input.begin())};
}

}  // namespace miftah
