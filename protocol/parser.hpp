#pragma once

#include <cstdint>
#include <forward_list>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/command.hpp"
#include "store/key.hpp"

namespace miftah {

enum class [[nodiscard]] Parse : std::uint8_t { Complete, NeedMore, Malformed };

struct Parsed {
  Parse outcome;
  std::uint32_t length = 0;           // bytes to consume
  const CommandSpec* spec = nullptr;  // if Complete, and not blank
  const char* error = nullptr;        // if Malformed; "{}" in it stands for the byte at `length`
};

constexpr std::size_t kMaxBytesBeforeAuth = 16 * kKiB;

// Both parsers append the request's words, as views of the input, to `words`. Blank input is Complete with no
// words. After NeedMore, call again with the same input grown longer: the scan resumes where it stopped.
class Words : public std::pmr::vector<std::string_view> {
 public:
  explicit Words(const allocator_type& allocator = {}) : vector(allocator), storage_(allocator) {}

  // For a word that is not in the input as it stands, because it was quoted. It lasts until clear().
  std::pmr::string& make_storage() { return storage_.emplace_front(); }
  void clear() {
    vector::clear();
    if (!storage_.empty()) [[unlikely]]
      storage_.clear();
  }

 private:
  std::pmr::forward_list<std::pmr::string> storage_;
};

// Whether a line that starts with this word comes from a web browser.
bool is_host_header(std::string_view first_word);

class RespParser {
 public:
  static constexpr std::size_t kMaxRequestBytes = 128 * kMiB;
  static constexpr std::size_t kMaxArgs = kMiB;

  RespParser() = default;

  // Nothing can be parsed after Malformed.
  Parsed parse(std::string_view input, bool before_auth, Words& words);
  // The request at the front of the input will count as blank, so that it need not be kept.
  void skip_request() { *this = RespParser(Skipping::Count); }
  // The command of an unfinished request, if its name has come.
  static const CommandSpec& peek(std::string_view partial);
  // The length that an unfinished request has announced so far, and whether only a few options can follow.
  std::size_t awaited_bytes() const { return missing_args_ > 0 ? awaited_ : 0; }
  bool awaits_last_value() const { return missing_args_ > 0 && missing_args_ <= 6; }

 private:
  enum class Skipping : std::uint8_t { No, Count, Arguments };

  explicit RespParser(Skipping skipping) : skipping_(skipping) {}
  [[gnu::noinline]] Parsed skip(std::string_view input);
  [[gnu::cold]] static Parsed parse_inline(std::string_view input, bool before_auth, Words& words);
  Parsed scan_arguments(std::string_view input, bool before_auth, Words* words);

  std::uint32_t scanned_ = 0;  // or while skipping, what is left of an argument
  std::uint32_t missing_args_ = 0;
  std::uint32_t awaited_ = 0;
  Skipping skipping_ = Skipping::No;
};

class LineParser {
 public:
  static constexpr std::size_t kMaxLineBytes = 65 * kMiB;

  // Malformed is a line over the limit. Its rest then counts as blank, and parsing goes on after it.
  Parsed parse(std::string_view input, bool before_auth, Words& words);
  void skip_request() { skipping_ = true; }

 private:
  std::uint32_t scanned_ = 0;
  bool skipping_ = false;
};

}  // namespace miftah
