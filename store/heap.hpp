#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "store/chunk.hpp"

namespace miftah {

// Names a slot of a Heap in four bytes: 13 bits of chunk, 19 bits of slot.
using Ref = std::uint32_t;

// Slots in fine size classes, each class kept dense: a freed slot is filled with the class's last one.
// So there are no holes to defragment, and what is freed can serve any size or go back to the kernel.
class Heap {
 public:
  explicit Heap(Memory& memory) : memory_(memory) {}

  // Steps of 4 bytes up to 256, then of 1.6 to 3.1%.
  static std::size_t slot_size_for(std::size_t size) {
    return (((size - 1) >> step(size)) + 1) << step(size);
  }

  char* at(Ref ref) const {
    const Extent& extent = extents_[ref >> kSlotBits];
    return extent.base + (ref & (kMaxSlots - 1)) * extent.slot_size;
  }
  std::size_t slot_size(Ref ref) const { return extents_[ref >> kSlotBits].slot_size; }

  Ref allocate(std::size_t size);
  // The slot that release(ref) will move into `ref`. It may be `ref` itself.
  Ref last_like(Ref ref) const;
  // The slot that will be the last after a few more releases, or one after it.
  static Ref soon_last(Ref last) { return last - std::min<Ref>(last & (kMaxSlots - 1), 3); }
  void release(Ref ref);

  std::size_t bytes() const { return bytes_; }
  std::size_t largest() const;
  bool contains(const char* bytes) const;
  // True when too few references are left to be sure of serving another request.
  bool exhausted() const { return extents_.size() - unused_ids_.size() > kMaxChunks * 7 / 8; }

  bool promotable() const { return promotable_; }
  void promote_one();
  // Frees about `bytes` of a heap that is no longer used. True once nothing is left.
  bool dismantle(std::size_t bytes);

 private:
  static constexpr unsigned kSlotBits = 19;
  static constexpr std::size_t kMaxSlots = std::size_t{1} << kSlotBits;
  static constexpr std::size_t kMaxChunks = std::size_t{1} << (32 - kSlotBits);

  struct Extent {
    char* base = nullptr;
    std::size_t slot_size = 0;
    std::unique_ptr<Chunk> chunk;
  };
  // Ids of chunks, all full but the last. That one may be empty, and waits for reuse.
  using SizeClass = std::vector<std::uint32_t>;

  static unsigned step(std::size_t size) {
    return std::max(static_cast<unsigned>(std::bit_width(size - 1)), 8U) - 6;
  }
  static std::size_t class_of(std::size_t size) {
    return std::size_t{32} * (step(size) - 2) + ((size - 1) >> step(size));
  }

  Chunk& chunk(std::uint32_t id) const { return *extents_[id].chunk; }
  void add_chunk(SizeClass& size_class, std::size_t slot_size);
  void drop_empty_chunk(SizeClass& size_class);

  Memory& memory_;
  std::vector<Extent> extents_;
  std::vector<std::uint32_t> unused_ids_;
  std::vector<SizeClass> classes_;
  std::size_t bytes_ = 0;
  bool promotable_ = false;
};

}  // namespace miftah
