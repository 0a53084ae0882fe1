#include "store/index/index.hpp"

#include <cstring>

namespace miftah {
namespace {

// About what a new database's own lists take.
constexpr std::size_t kTablesBytes = 4 * kKiB;
constexpr unsigned kMaxDepth = 24;  // the rest of a position picks the bucket

}  // namespace

Index::Index(Memory& memory, const Heap& records)
    : memory_(memory), records_(records), heap_(memory), directory_(1, &memory) {
  add_segment();
  memory.book(kTablesBytes, Memory::Use::Keys);
}

Index::~Index() {
  memory_.give_back(kTablesBytes, Memory::Use::Keys);
}

void Index::prepare_for(Hash hash) {
  const std::uint32_t position = position_of(hash);
  while (segment_at(position).count >= segment_at(position).capacity()) split(id_at(position));
}

void Index::place(Hash hash, Ref ref, unsigned heat) {
  const std::uint32_t position = position_of(hash);
  Segment& segment = segment_at(position);
  ++segment.count;
  ++size_;
  for (unsigned probe = 0;; ++probe) {
    Bucket& bucket = segment.bucket(position, probe);
    if (const unsigned vacant = bucket.match(0); vacant != 0) {
      const unsigned index = std::countr_zero(vacant);
      bucket.tags[index] = tag_of(hash);
      bucket.refs[index] = ref;
      bucket.set_heat(index, heat);
      return;
    }
    if (bucket.overflow != Bucket::kSaturated) ++bucket.overflow;
  }
}

void Index::erase(Hash hash, Slot slot) {
  const std::uint32_t position = position_of(hash);
  Segment& segment = segment_at(position);
  for (unsigned probe = 0; &segment.bucket(position, probe) != slot.bucket; ++probe) {
    Bucket& passed = segment.bucket(position, probe);
    if (passed.overflow != Bucket::kSaturated) --passed.overflow;
  }
  slot.bucket->tags[slot.index] = 0;
  --segment.count;
  --size_;
  if (segment.depth == 0 || segment.count >= segment.capacity() / 5) return;
  sparse_from_ = std::min<Cursor>(sparse_from_, position);
  sparse_until_ = std::max(sparse_until_, Cursor{position} + 1);
}

Cursor Index::walk(Cursor cursor, std::size_t wanted, Entries& found) const {
  const Segment& segment = segment_at(cursor);
  const Cursor bucket_width = segment.width() / kBuckets;
  const std::size_t first = (cursor - segment.start) / bucket_width;
  const std::size_t span = wanted >= segment.count ? kBuckets : wanted * kBuckets / segment.count + 1;
  const std::size_t homes = std::min(span, kBuckets - first);
  const Cursor end = segment.start + (first + homes) * bucket_width;

  const std::size_t before = found.size();
  for (unsigned probe = 0; probe < kBuckets; ++probe) {
    const Bucket& bucket = segment.bucket(cursor, probe);
    for (unsigned slots = bucket.occupied(); slots != 0; slots &= slots - 1) {
      const unsigned index = std::countr_zero(slots);
      const Ref ref = bucket.refs[index];
      found.emplace_back(Record(records_.at(ref)), Hash{}, ref, bucket.heat(index));
    }
    if (probe + 1 >= homes && bucket.overflow == 0) break;
  }

  constexpr std::size_t kLead = 16;
  const auto prefetch_record = [&](std::size_t i) {
    prefetch(records_.at(found[i].ref));
    prefetch_rest(records_.at(found[i].ref), std::min(records_.slot_size(found[i].ref), kCacheLine));
  };
  for (std::size_t i = before; i < std::min(before + kLead, found.size()); ++i) prefetch_record(i);
  std::size_t kept = before;
  for (std::size_t i = before; i < found.size(); ++i) {
    if (i + kLead < found.size()) prefetch_record(i + kLead);
    // Overflow mixes in keys from other buckets' ranges, and only the hash tells them apart.
    const Hash hash = hash_key(found[i].record.key());
    found[kept] = found[i];
    found[kept].hash = hash;
    if (position_of(hash) >= cursor && position_of(hash) < end) ++kept;
  }
  found.resize(kept);
  return end;
}

void Index::note_deadline(Hash hash, Millis deadline) {
  Millis& earliest = segment_at(position_of(hash)).earliest;
  earliest = std::min(earliest, deadline);
  earliest_ = std::min(earliest_, deadline);
}

std::optional<Cursor> Index::next_due_segment(Millis now) {
  while (next_swept_ < segments_.size()) {
    const Segment& segment = segments_[next_swept_++];
    if (segment.earliest < now) return segment.start;
  }
  next_swept_ = 0;
  earliest_ = kNever;
  for (const Segment& segment : segments_) earliest_ = std::min(earliest_, segment.earliest);
  return std::nullopt;
}

// Adds it empty, and covering every position.
void Index::add_segment() {
  // Room that is not touched costs nothing, but moving a long list is a pause.
  if (segments_.size() == segments_.capacity()) segments_.reserve(64 * segments_.size() + 1);
  const Ref ref = heap_.allocate(kBuckets * sizeof(Bucket));
  auto* buckets = reinterpret_cast<Bucket*>(heap_.at(ref));
  std::fill_n(buckets, kBuckets, Bucket{});
  segments_.push_back({.buckets = buckets, .earliest = kNever, .ref = ref});
}

// The heap moves its last segment into the gap, and the list follows suit.
void Index::remove_segment(std::uint32_t id) {
  Segment moved = segments_.back();
  moved.buckets = segments_[id].buckets;
  moved.ref = segments_[id].ref;
  heap_.release(moved.ref);
  segments_[id] = moved;
  segments_.pop_back();
  if (id < segments_.size()) route_to(id);
}

void Index::route_to(std::uint32_t id) {
  const Segment& segment = segments_[id];
  std::fill_n(&directory_[Cursor{segment.start} >> (32 - depth_)], 1U << (depth_ - segment.depth), id);
}

void Index::take_keys(Segment& segment, Entries& keys) {
  keys.reserve(kSegmentSlots);
  walk(segment.start, segment.count, keys);
  std::fill_n(segment.buckets, kBuckets, Bucket{});
  size_ -= std::exchange(segment.count, 0);
}

void Index::split(std::uint32_t id) {
  if (segments_[id].depth == depth_) {
    if (depth_ == kMaxDepth) throw KeysCollide();
    directory_.resize(directory_.size() * 2);
    for (std::size_t i = directory_.size() - 1; i > 0; --i) directory_[i] = directory_[i / 2];
    ++depth_;
  }
  add_segment();
  SegmentScratch scratch(memory_);
  Entries keys(&scratch);
  Segment& lower = segments_[id];
  Segment& upper = segments_.back();
  take_keys(lower, keys);
  upper.depth = ++lower.depth;
  upper.start = static_cast<std::uint32_t>(lower.start + lower.width());
  upper.earliest = lower.earliest;
  route_to(static_cast<std::uint32_t>(segments_.size() - 1));
  for (const Entry& key : keys) place(key.hash, key.ref, key.heat);
}

void Index::merge_sparse() {
  for (Cursor position = std::exchange(sparse_from_, kEndCursor); position < sparse_until_;) {
    if (!merge_if_sparse(id_at(position))) position = next_segment(position);
  }
  sparse_until_ = 0;
}

bool Index::merge_if_sparse(std::uint32_t id) {
  Segment& kept = segments_[id];
  if (kept.depth == 0) return false;
  const std::uint32_t sibling_id = id_at(kept.start ^ kept.width());
  Segment& sibling = segments_[sibling_id];
  if (sibling.depth != kept.depth || kept.count + sibling.count > kept.capacity() * 2 / 5) return false;

  SegmentScratch scratch(memory_);
  Entries keys(&scratch);
  take_keys(kept, keys);
  take_keys(sibling, keys);
  kept.start = std::min(kept.start, sibling.start);
  kept.earliest = std::min(kept.earliest, sibling.earliest);
  --kept.depth;
  route_to(id);
  remove_segment(sibling_id);
  for (const Entry& key : keys) place(key.hash, key.ref, key.heat);
  return true;
}

}  // namespace miftah
