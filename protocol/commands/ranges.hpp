#pragma once

// What the commands on parts of a string share, whether they count in bytes or in bits.

#include "protocol/call.hpp"

namespace miftah::commands {

// A missing key reads as the empty string.
inline std::string_view value_of(Record record) {
  return record ? record.value() : std::string_view();
}

// Both ends are included, so it is empty if first > last.
struct StringRange {
  std::int64_t first;
  std::int64_t last;
};

// A negative index counts from the end.
inline StringRange clamp_range(std::int64_t start, std::int64_t end, std::int64_t length) {
  const auto from_start = [&](std::int64_t index) {
    return index < 0 ? std::max<std::int64_t>(length + index, 0) : index;
  };
  return {from_start(start), std::min(from_start(end), length - 1)};
}

// Such a range is empty even if both ends lie before the string, where clamping would make them meet.
inline bool is_backwards(std::int64_t start, std::int64_t end) {
  return start < 0 && start > end;
}

// Writes the bytes into the value of the call's key, whose record is `old`, padding it with zeros.
void patch_or_create(const Call& call, Record old, std::size_t offset, std::string_view bytes);

// Replies with an error if the word names no bit of the longest string. Given a `field_width`, "#n" stands
// for the start of the nth field.
std::optional<std::size_t> bit_offset(const Call& call, std::string_view word, unsigned field_width = 0);

}  // namespace miftah::commands
