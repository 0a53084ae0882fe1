#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "protocol/command.hpp"
#include "store/key.hpp"

namespace miftah {

enum class [[nodiscard]] Parse : std::uint8_t { Complete, NeedMore, Malformed };

struct Parsed {
  Parse outcome;
  Command command = Command::Unknown;
  std::uint32_t length = 0;     // bytes to consume
  const char* error = nullptr;  // if Malformed; "{}" in it stands for the byte at `length`
};

struct Limits {
  static constexpr std::size_t kBeforeAuthBytes = 16 * kKiB;

  bool before_auth = false;
  std::size_t args = kMiB;
};

// Both parsers append the request's words, as views of the input, to `words`. Blank input is Complete with no
// words. After NeedMore, call again with the same input grown longer: the scan resumes where it stopped.
using Words = std::vector<std::string_view>;

class RespParser {
 public:
  static constexpr std::size_t kMaxRequestBytes = 128 * kMiB;

  // Nothing can be parsed after Malformed.
  Parsed parse(std::string_view input, Limits limits, Words& words);
  // The command of an unfinished request, and the length that it has announced so far.
  static Command peek(std::string_view partial);
  std::size_t awaited_bytes() const { return missing_args_ > 0 ? awaited_ : 0; }

 private:
  Parsed scan_arguments(std::string_view input, Limits limits, Words* words);

  std::uint32_t scanned_ = 0;
  std::uint32_t missing_args_ = 0;
  std::uint32_t awaited_ = 0;
};

class LineParser {
 public:
  static constexpr std::size_t kMaxLineBytes = 65 * kMiB;

  // Malformed is a line over the limit. Its rest then counts as blank, and parsing goes on after it.
  Parsed parse(std::string_view input, Limits limits, Words& words);
  static Command peek(std::string_view partial);

 private:
  std::uint32_t scanned_ = 0;
  bool skipping_ = false;
};

}  // namespace miftah
