#include "store/memory/heap.hpp"

#include <algorithm>
#include <cstring>

namespace miftah {
namespace {

// Each chunk doubles its class's room, so that address space follows the data.
constexpr std::size_t kSmallestChunk = 32 * kKiB;
constexpr std::size_t kLargestChunk = 64 * kMiB;
// Returning this much to the kernel is one short step.
constexpr std::size_t kMostIdle = 4 * kMiB;

}  // namespace

std::uint32_t Heap::class_for(std::size_t size, Contents contents) {
  const std::size_t by_size = std::size_t{32} * (step(size) - 2) + ((size - 1) >> step(size));
  const std::size_t index = 2 * by_size + static_cast<unsigned>(contents);
  if (index >= class_by_size_.size()) class_by_size_.resize(index + 1);
  if (class_by_size_[index] == 0) {
    classes_.push_back({.contents = contents});
    class_by_size_[index] = static_cast<std::uint16_t>(classes_.size());
  }
  return class_by_size_[index] - 1;
}

Ref Heap::allocate(std::size_t size, Contents contents) {
  const std::uint32_t class_id = class_for(size, contents);
  SizeClass& size_class = classes_[class_id];
  if (tracks_fresh_ && size_class.fresh_from == kNoneFresh) {
    classes_with_fresh_.push_back(class_id);
    size_class.fresh_from = size_class.slots;
  }
  if (size_class.chunks.empty() || chunk(size_class.chunks.back()).full()) {
    add_chunk(class_id, slot_size_for(size));
  }

  Chunk& tail = chunk(size_class.chunks.back());
  const Ref ref = size_class.chunks.back() << kSlotBits | tail.count();
  tail.resize(tail.count() + 1);
  ++size_class.slots;
  promotable_ |= tail.promotable();
  return ref;
}

Ref Heap::last_of(const SizeClass& size_class) const {
  auto id = size_class.chunks.rbegin();
  if (chunk(*id).count() == 0) ++id;
  return *id << kSlotBits | (chunk(*id).count() - 1);
}

void Heap::release(Ref ref) {
  SizeClass& size_class = classes_[extent(ref).size_class];
  if (const Ref last = last_of(size_class); last != ref) std::memcpy(at(ref), at(last), slot_size(ref));
  --size_class.slots;
  drop_empty_chunk(size_class);
  Chunk& tail = chunk(size_class.chunks.back());
  tail.resize(tail.count() - 1);
  if (tail.idle() > kMostIdle) tail.trim();
}

void Heap::end_fresh() {
  for (const std::uint32_t id : classes_with_fresh_) classes_[id].fresh_from = kNoneFresh;
  classes_with_fresh_.clear();
  tracks_fresh_ = false;
}

std::optional<Ref> Heap::last_fresh() {
  for (; !classes_with_fresh_.empty(); classes_with_fresh_.pop_back()) {
    SizeClass& size_class = classes_[classes_with_fresh_.back()];
    if (size_class.slots > size_class.fresh_from) return last_of(size_class);
    size_class.fresh_from = kNoneFresh;
  }
  return std::nullopt;
}

void Heap::add_chunk(std::uint32_t class_id, std::size_t slot_size) {
  if (unused_ids_.empty()) {
    if (extents_.size() == kMaxChunks) throw std::bad_alloc();
    extents_.emplace_back();
    unused_ids_.reserve(extents_.capacity());  // so that releasing never allocates
    unused_ids_.push_back(static_cast<std::uint32_t>(extents_.size() - 1));
  }
  SizeClass& size_class = classes_[class_id];
  const std::size_t bytes =
      std::clamp(std::bit_floor(size_class.slots * slot_size), kSmallestChunk, kLargestChunk);
  auto added = std::make_unique<Chunk>(memory_, slot_size, std::min((bytes - 1) / slot_size + 1, kMaxSlots));
  char* const base = added->base();
  size_class.chunks.push_back(unused_ids_.back());
  extents_[unused_ids_.back()] = {.base = base,
                                  .slot_size = static_cast<std::uint32_t>(slot_size),
                                  .size_class = class_id,
                                  .slots_before = size_class.slots,
                                  .chunk = std::move(added)};
  unused_ids_.pop_back();
}

void Heap::drop_empty_chunk(SizeClass& size_class) {
  if (chunk(size_class.chunks.back()).count() > 0) return;
  extents_[size_class.chunks.back()] = {};
  unused_ids_.push_back(size_class.chunks.back());
  size_class.chunks.pop_back();
}

void Heap::promote_one() {
  const auto found = std::ranges::find_if(
      extents_, [](const Extent& extent) { return extent.chunk && extent.chunk->promotable(); });
  promotable_ = found != extents_.end();
  if (promotable_) found->chunk->promote();
}

bool Heap::dismantle(std::size_t bytes, const std::function<std::size_t(char*)>& disown) {
  constexpr std::size_t kCostOfUnmapping = 64 * kKiB;
  for (std::size_t freed = 0; !extents_.empty(); extents_.pop_back(), freed += kCostOfUnmapping) {
    const Extent& last = extents_.back();
    if (!last.chunk) continue;
    const bool owners = classes_[last.size_class].contents == Contents::Owner;
    std::uint32_t left = last.chunk->count();
    for (; left > 0 && freed < bytes; freed += last.slot_size) {
      --left;
      if (owners) freed += disown(last.base + std::size_t{left} * last.slot_size);
    }
    if (left == 0) continue;
    last.chunk->resize(left);
    last.chunk->trim();
    return false;
  }
  return true;
}

}  // namespace miftah
