#pragma once

#include <optional>
#include <span>
#include <vector>

#include "store/bucket.hpp"
#include "store/record.hpp"

namespace miftah {

// Keys are ordered by a 32-bit position that comes from their hash. A cursor is the next position to
// visit, so it stays valid however the index grows or shrinks.
using Cursor = std::uint64_t;
constexpr Cursor kEndCursor = Cursor{1} << 32;

inline std::uint32_t position_of(Hash hash) {
  return static_cast<std::uint32_t>(hash >> 32);
}

// A key met on a walk.
struct Seen {
  Record record;
  Hash hash;
  Ref ref;
  unsigned heat;
};

// Extendible hashing: a position's first bits pick a segment, and the next eight a bucket within it.
// Growing splits one segment and shrinking merges two, so no operation rehashes the whole table.
class Index {
 public:
  // Where eviction goes on from.
  struct Hand {
    Cursor cursor = 0;
    unsigned slot = 0;
  };

  Index(Memory& memory, const Heap& records);

  std::size_t size() const { return size_; }

  template <typename Predicate>
  Slot find(Hash hash, Predicate matches) const {
    const std::uint32_t position = position_of(hash);
    const Segment& segment = segment_at(position);
    for (unsigned probe = 0; probe < kBuckets; ++probe) {
      Bucket& bucket = segment.bucket(position, probe);
      for (unsigned slots = bucket.match(tag_of(hash)); slots != 0; slots &= slots - 1) {
        const unsigned index = std::countr_zero(slots);
        if (matches(bucket.refs[index])) return {&bucket, index};
      }
      if (bucket.overflow == 0) break;
    }
    return {};
  }
  void insert(Hash hash, Ref ref);
  void erase(Hash hash, Slot slot);

  const Bucket& home(Hash hash) const { return segment_at(position_of(hash)).bucket(position_of(hash)); }
  // Visits the records that a lookup of this hash would read first: those of one bucket at most.
  template <typename Visit>
  void for_each_candidate(Hash hash, Visit visit) const {
    const Bucket* bucket = &home(hash);
    unsigned slots = bucket->match(tag_of(hash));
    if (slots == 0 && bucket->overflow != 0) [[unlikely]] {
      bucket = &segment_at(position_of(hash)).bucket(position_of(hash), 1);
      slots = bucket->match(tag_of(hash));
    }
    for (; slots != 0; slots &= slots - 1) visit(bucket->refs[std::countr_zero(slots)]);
  }

  // Appends about `wanted` keys from the cursor on, within one segment, and returns the next cursor.
  Cursor walk(Cursor cursor, std::size_t wanted, std::vector<Seen>& seen) const;

  // Cools the keys that the hand passes, and stops at a cold one. Finds none when it reaches the end.
  Slot coldest(Hand& hand, const Ref* spared);

  // Each segment knows a time before which none of its keys is due, so that the sweep can skip it.
  Millis earliest() const { return earliest_; }
  void note_deadline(Hash hash, Millis deadline);
  void reset_earliest(Cursor segment, Millis deadline) { segment_at(segment).earliest = deadline; }
  // The start of the next segment that may hold a due key, or none at the end of a round.
  std::optional<Cursor> next_due_segment(Millis now);
  void repeat_due_segment() { --next_swept_; }

  Heap& heap() { return heap_; }

 private:
  static constexpr unsigned kBuckets = 256;

  struct Segment {
    Cursor width() const { return kEndCursor >> depth; }
    Bucket& bucket(Cursor position, unsigned probe = 0) const {
      return buckets[((position << depth >> 24) + probe) % kBuckets];
    }
    // A shallow segment spans much of the bend in hash_key(), so one of its ends fills early.
    unsigned capacity() const { return kBuckets * Bucket::kSlots * (depth < 4 ? 4 : 7) / 8; }

    Bucket* buckets;
    Millis earliest;
    Ref ref;
    std::uint32_t start;
    std::uint32_t count;
    std::uint32_t depth;
  };

  static std::uint8_t tag_of(Hash hash) { return std::max<std::uint8_t>(hash & 0xFF, 1); }

  std::uint32_t id_at(Cursor position) const { return directory_[position >> (32 - depth_)]; }
  const Segment& segment_at(Cursor position) const { return segments_[id_at(position)]; }
  Segment& segment_at(Cursor position) { return segments_[id_at(position)]; }

  void add_segment(std::uint32_t start, std::uint32_t depth, Millis earliest);
  void remove_segment(std::uint32_t id);
  void route_to(std::uint32_t id);
  void take_keys(Segment& segment, std::vector<Seen>& keys) const;
  void place(Hash hash, Ref ref, unsigned heat);
  void split(std::uint32_t id);
  void merge_if_sparse(std::uint32_t id);

  const Heap& records_;
  Heap heap_;
  std::vector<Segment> segments_;  // in the heap's order
  std::vector<std::uint32_t> directory_{0};
  unsigned depth_ = 0;
  std::size_t size_ = 0;
  Millis earliest_ = kNever;
  std::size_t next_swept_ = 0;
};

}  // namespace miftah
