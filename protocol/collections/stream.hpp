#pragma once

#include <compare>

#include "protocol/collections/common.hpp"

namespace miftah::commands {

struct StreamId {
  static constexpr std::uint64_t kMax = UINT64_MAX;

  // `ms-sequence`, or `ms` alone.
  static std::optional<StreamId> parse(std::string_view text, std::uint64_t missing_sequence = 0);
  static constexpr StreamId highest() { return {kMax, kMax}; }

  // Null at the ends.
  std::optional<StreamId> next() const;
  std::optional<StreamId> previous() const;
  void write(Reply& reply) const;

  friend std::strong_ordering operator<=>(const StreamId&, const StreamId&) = default;

  std::uint64_t ms = 0;
  std::uint64_t sequence = 0;
};

// A stream's entries, kept in a collection behind a head, which stays when they have all gone.
//
//             field                value
//   head      empty                | floor: ms (8), sequence (8) | name | name | ...
//   entry     | ms | sequence |    | 0 | value | value | ...              with the head's names
//                                  | pairs | name | value | name | ...    with its own
//
// Names and values are texts, and `pairs` is a varint. The floor is the last id that the stream had when it
// last lost its newest entry. In a field, a number below 248 is one byte. Any other is 247 plus its size, and
// then its bytes, highest first. So fields sort as ids do, and most are eight bytes long.
//
// The journal does not check these bytes, so whatever is missing from them reads as zero or as empty.
class Stream {
 public:
  // Whether names and values are few enough bytes for one entry.
  static bool fits_entry(Args pairs);

  explicit Stream(const Collection& elements);

  const Key& key() const { return elements_.key(); }
  bool exists() const { return elements_.exists(); }
  std::size_t size() const { return elements_.size() - head_count_; }
  // New ids must be higher than this.
  StreamId last_id() const;

  // Positions count entries, from the oldest.
  StreamId id_at(std::size_t position) const;
  std::size_t position_of(StreamId id, Collection::Side side) const;
  void write(Reply& reply, Range positions, bool backwards = false) const;

  // For a key that is absent. Entries with the names of these pairs will store only their values.
  void create(Args pairs, Memory& memory);
  void append(StreamId id, Args pairs, Memory& memory);
  // Keeps new ids above this one. Call it before the newest entry goes, since it alone may throw NoRoom.
  void set_floor(StreamId id, Memory& memory);
  bool remove(StreamId id);
  void remove_oldest(std::size_t count);

 private:
  std::string_view head() const { return head_count_ > 0 ? elements_.at(0).value : std::string_view(); }
  std::string_view shared_names() const;

  Collection elements_;
  std::size_t head_count_;  // 1, or 0 if there is none
};

}  // namespace miftah::commands
