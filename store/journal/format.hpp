#pragma once

// The bytes of the journal, as docs/journal.md describes them.

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

#include "store/change.hpp"

namespace miftah {

constexpr std::string_view kMagic = "MIFTAHJ\n";
constexpr std::uint32_t kFormatVersion = 2;
constexpr std::size_t kFileHeaderBytes = kMagic.size() + sizeof kFormatVersion;
// The piece that takes a file past this size is its last.
constexpr std::size_t kFileBytes = 4 * kMiB;
// A longer string is recorded as zeros and then patches of this size, and a longer element in parts.
constexpr std::size_t kMaxChangeValue = 128 * kKiB;
constexpr std::size_t kMaxChangeFraming = 48;
constexpr std::size_t kMaxChangeBytes = kMaxChangeFraming + kMaxKeyBytes + kMaxChangeValue;

using FileNumber = std::uint64_t;

// A place in the log. Offset 0 is in a file that may not exist yet.
struct Position {
  auto operator<=>(const Position&) const = default;

  FileNumber file = 1;
  std::uint64_t offset = 0;
};

// A frame is all or nothing. It is written as one or more pieces, each with this header.
struct PieceHeader {
  static constexpr std::uint16_t kBeginsFrame = 1;
  static constexpr std::uint16_t kEndsFrame = 2;
  static constexpr std::uint16_t kEndsFile = 4;
  static constexpr std::uint16_t kAbandonsFrame = 8;  // with kEndsFrame: none of the frame counts

  // Fills in the checksums. That of the header is salted with its place, so that neither a stale block
  // nor a value that quotes a journal passes for a piece.
  void seal(Position place, std::string_view payload);
  bool sound_at(Position place) const;
  bool describes(std::string_view payload) const;

  Position synced() const { return {synced_file, synced_offset}; }
  Position next(Position place) const {
    if ((flags & kEndsFile) != 0) return {place.file + 1, 0};
    return {place.file, place.offset + sizeof *this + size};
  }

  std::uint32_t size;  // of the changes that follow
  std::uint32_t flags;
  FileNumber first_file;   // the log starts here; earlier files are obsolete
  FileNumber synced_file;  // everything before this file and offset is on the disk
  std::uint64_t synced_offset;
  std::uint64_t payload_checksum;
  std::uint64_t header_checksum;
};
static_assert(sizeof(PieceHeader) == 48, "it is written as it lies in memory");

// Passes a change on as one or more that are short enough to encode.
template <typename PassOn>
void in_parts(const Change& change, PassOn pass_on) {
  using Kind = Change::Kind;
  if (change.field.size() + change.bytes.size() <= kMaxChangeValue) [[likely]] {
    return pass_on(change);
  }
  Change rest = change;
  if (change.kind >= Kind::Whole) {
    for (std::string_view* text : {&rest.field, &rest.bytes}) {
      for (; !text->empty(); text->remove_prefix(std::min(text->size(), kMaxChangeValue))) {
        pass_on(Change{.kind = Kind::Part,
                       .bytes = text->substr(0, kMaxChangeValue),
                       .number = text == &rest.bytes ? 1U : 0U});
      }
    }
    return pass_on(rest);
  }
  if (change.kind == Kind::Set) {
    pass_on(Change{.kind = Kind::Zeros,
                   .db = change.db,
                   .key = change.key,
                   .number = change.bytes.size(),
                   .deadline = change.deadline});
  }
  // Last part first, so that replay grows the value once.
  for (std::size_t end = change.bytes.size(); end > 0;) {
    const std::size_t size = std::min(end, kMaxChangeValue);
    end -= size;
    pass_on(Change{.kind = Kind::Patch,
                   .db = change.db,
                   .key = change.key,
                   .bytes = change.bytes.substr(end, size),
                   .number = change.number + end});
  }
}

// A change to a collection leaves out its key if that is `last_key`, the one before it in the same piece.

// Writes at most kMaxChangeBytes, and returns their end.
char* encode(const Change& change, char* to, std::optional<std::string_view>& last_key);
// Takes one change off the front of `payload`, or returns false if it is malformed.
[[nodiscard]] bool decode(std::string_view& payload, std::string_view last_key, Change& change);

}  // namespace miftah
