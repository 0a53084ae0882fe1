#include "store/heap.hpp"

#include <cstring>

namespace miftah {
namespace {

constexpr std::size_t kChunkBytes = 64 * kMiB;
// Beyond its last freed slot. Returning this much is one short step.
constexpr std::size_t kMostChunkSlack = 4 * kMiB;

}  // namespace

Ref Heap::allocate(std::size_t size) {
  if (class_of(size) >= classes_.size()) classes_.resize(class_of(size) + 1);
  SizeClass& size_class = classes_[class_of(size)];
  if (size_class.empty() || chunk(size_class.back()).full()) add_chunk(size_class, slot_size_for(size));

  Chunk& tail = chunk(size_class.back());
  const Ref ref = size_class.back() << kSlotBits | tail.count();
  tail.resize(tail.count() + 1);
  bytes_ += slot_size(ref);
  promotable_ |= tail.promotable();
  return ref;
}

Ref Heap::last_like(Ref ref) const {
  auto id = classes_[class_of(slot_size(ref))].rbegin();
  if (chunk(*id).count() == 0) ++id;
  return *id << kSlotBits | (chunk(*id).count() - 1);
}

void Heap::release(Ref ref) {
  const Ref last = last_like(ref);
  const std::size_t size = slot_size(ref);
  if (last != ref) std::memcpy(at(ref), at(last), size);
  bytes_ -= size;

  SizeClass& size_class = classes_[class_of(size)];
  drop_empty_chunk(size_class);
  Chunk& tail = chunk(size_class.back());
  tail.resize(tail.count() - 1);
  if (tail.slack() > size + kMostChunkSlack || memory_.slack.bytes > memory_.most_slack()) tail.trim();
}

void Heap::add_chunk(SizeClass& size_class, std::size_t slot_size) {
  if (unused_ids_.empty()) {
    if (extents_.size() == kMaxChunks) throw std::bad_alloc();
    unused_ids_.push_back(static_cast<std::uint32_t>(extents_.size()));
    extents_.emplace_back();
  }
  const auto capacity = std::clamp<std::size_t>(kChunkBytes / slot_size, 1, kMaxSlots);
  Extent& extent = extents_[unused_ids_.back()];
  extent.chunk = std::make_unique<Chunk>(memory_, slot_size, capacity);
  extent.base = extent.chunk->base();
  extent.slot_size = slot_size;
  size_class.push_back(unused_ids_.back());
  unused_ids_.pop_back();
}

void Heap::drop_empty_chunk(SizeClass& size_class) {
  if (size_class.empty() || chunk(size_class.back()).count() > 0) return;
  extents_[size_class.back()] = {};
  unused_ids_.push_back(size_class.back());
  size_class.pop_back();
}

std::size_t Heap::largest() const {
  std::size_t largest = 0;
  for (const Extent& extent : extents_) {
    if (extent.chunk && extent.chunk->count() > 0) largest = std::max(largest, extent.slot_size);
  }
  return largest;
}

bool Heap::contains(const char* bytes) const {
  return std::any_of(extents_.begin(), extents_.end(), [&](const Extent& extent) {
    return extent.chunk && bytes >= extent.base && bytes < extent.base + extent.chunk->resident();
  });
}

void Heap::promote_one() {
  const auto found = std::find_if(extents_.begin(), extents_.end(), [](const Extent& extent) {
    return extent.chunk && extent.chunk->promotable();
  });
  promotable_ = found != extents_.end();
  if (promotable_) found->chunk->promote();
}

bool Heap::dismantle(std::size_t bytes) {
  constexpr std::size_t kCostOfUnmapping = 64 * kKiB;
  for (; !extents_.empty(); extents_.pop_back()) {
    const auto& [base, slot_size, last] = extents_.back();
    if (!last) continue;
    if (last->resident() + kCostOfUnmapping > bytes) {
      last->resize(last->count() -
                   std::min(last->count(), static_cast<std::uint32_t>(bytes / slot_size + 1)));
      last->trim();
      return false;
    }
    bytes -= last->resident() + kCostOfUnmapping;
  }
  return true;
}

}  // namespace miftah
