#pragma once

#include <optional>
#include <span>
#include <vector>

#include "store/index/bucket.hpp"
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
struct Entry {
  Record record;
  Hash hash;
  Ref ref;
  unsigned heat;
};
using Entries = std::pmr::vector<Entry>;

// Thrown for a key that is one too many among thousands whose hashes begin alike.
struct KeysCollide : std::bad_alloc {};

// Extendible hashing: a position's first bits pick a segment, and the next eight a bucket within it.
// Growing splits one segment and shrinking merges two, so no operation rehashes the whole table.
class Index {
  static constexpr unsigned kBuckets = 256;

 public:
  static constexpr std::size_t kSegmentSlots = std::size_t{kBuckets} * Bucket::kSlots;

  Index(Memory& memory, const Heap& records);
  Index(const Index&) = delete;
  Index& operator=(const Index&) = delete;
  ~Index();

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
  // Only prepare_for() allocates, and only shrink() takes room away.
  void prepare_for(Hash hash);
  void place(Hash hash, Ref ref, unsigned heat);
  void erase(Hash hash, Slot slot);
  void shrink() {
    if (sparse_from_ < sparse_until_) merge_sparse();
  }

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
  Cursor walk(Cursor cursor, std::size_t wanted, Entries& found) const;

  // For going round the buckets themselves: the one `ahead` of a position's, and where the next begins.
  Bucket& bucket_at(Cursor position, unsigned ahead = 0) const {
    return segment_at(position).bucket(position, ahead);
  }
  Cursor next_bucket(Cursor position) const {
    return (position | (segment_at(position).width() / kBuckets - 1)) + 1;
  }
  Cursor next_segment(Cursor position) const {
    return segment_at(position).start + segment_at(position).width();
  }

  // Each segment knows a time before which none of its keys is due, so that the sweep can skip it.
  Millis earliest() const { return earliest_; }
  bool may_have_deadlines(Cursor position) const { return segment_at(position).earliest != kNever; }
  void note_deadline(Hash hash, Millis deadline);
  void reset_earliest(Cursor segment, Millis deadline) { segment_at(segment).earliest = deadline; }
  // The start of the next segment that may hold a due key, or none at the end of a round.
  std::optional<Cursor> next_due_segment(Millis now);
  void repeat_due_segment() { --next_swept_; }

  Heap& heap() { return heap_; }

 private:
  using SegmentScratch = Scratch<sizeof(Entry) * kSegmentSlots>;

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

  void add_segment();
  void remove_segment(std::uint32_t id);
  void route_to(std::uint32_t id);
  void take_keys(Segment& segment, Entries& keys);
  void split(std::uint32_t id);
  void merge_sparse();
  bool merge_if_sparse(std::uint32_t id);

  Memory& memory_;
  const Heap& records_;
  Heap heap_;
  std::vector<Segment> segments_;  // in the heap's order
  std::pmr::vector<std::uint32_t> directory_;
  unsigned depth_ = 0;
  std::size_t size_ = 0;
  Millis earliest_ = kNever;
  std::size_t next_swept_ = 0;
  // Erasures have left some segments between these positions nearly empty.
  Cursor sparse_from_ = kEndCursor;
  Cursor sparse_until_ = 0;
};

}  // namespace miftah
