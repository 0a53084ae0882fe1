#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "store/memory/chunk.hpp"

namespace miftah {

// Names a slot of a Heap in four bytes: 13 bits of chunk, 19 bits of slot.
using Ref = std::uint32_t;

// Slots in fine size classes, each class kept dense: a freed slot is filled with the class's last one.
// So there are no holes to defragment, and what is freed can serve any size or go back to the kernel.
class Heap {
 public:
  // Slots that own something outside the heap have classes of their own, so that dismantle() finds them.
  enum class Contents { Plain, Owner };

  explicit Heap(Memory& memory) : memory_(memory) {}

  // Steps of 4 bytes up to 256, then of 1.6 to 3.1%.
  static std::size_t slot_size_for(std::size_t size) {
    return (((size - 1) >> step(size)) + 1) << step(size);
  }

  char* at(Ref ref) const { return extent(ref).base + std::size_t{slot_of(ref)} * extent(ref).slot_size; }
  std::size_t slot_size(Ref ref) const { return extent(ref).slot_size; }
  bool holds(Ref ref) const { return extent(ref).chunk && slot_of(ref) < extent(ref).chunk->count(); }

  // Throws NoRoom.
  Ref allocate(std::size_t size, Contents contents = Contents::Plain);
  // The slot that release(ref) will move into `ref`. It may be `ref` itself.
  Ref last_like(Ref ref) const { return last_of(classes_[extent(ref).size_class]); }
  // The slot that will be the last after a few more releases, or one after it.
  static Ref soon_last(Ref last) { return last - std::min<Ref>(slot_of(last), 3); }
  void release(Ref ref);
  // For one of several dead slots, which `free` releases. Only a live slot can be moved into a gap, so the
  // dead ones at the end of its class go first, and `ref` may be among them.
  template <typename IsDead, typename Free>
  void release_dead(Ref ref, IsDead is_dead, Free free) {
    while (holds(ref) && is_dead(last_like(ref))) free(last_like(ref));
    if (holds(ref)) free(ref);
  }

  // Slots that are allocated between these two calls are "fresh". As long as no other slot is released
  // meanwhile, they are the last of their classes, and releasing one moves only another fresh one.
  void begin_fresh() { tracks_fresh_ = true; }
  void end_fresh();
  bool is_fresh(Ref ref) const {
    return extent(ref).slots_before + slot_of(ref) >= classes_[extent(ref).size_class].fresh_from;
  }
  // A fresh slot that is the last of its class, if any is left.
  std::optional<Ref> last_fresh();

  bool promotable() const { return promotable_; }
  void promote_one();
  // Frees about `bytes` of a heap that is no longer used. `disown` is given each owner slot, and returns the
  // bytes that it freed. True once nothing is left.
  bool dismantle(std::size_t bytes, const std::function<std::size_t(char*)>& disown = {});

 private:
  static constexpr unsigned kSlotBits = 19;
  static constexpr std::size_t kMaxSlots = std::size_t{1} << kSlotBits;
  static constexpr std::size_t kMaxChunks = std::size_t{1} << (32 - kSlotBits);
  static constexpr std::size_t kNoneFresh = SIZE_MAX;

  struct Extent {
    char* base = nullptr;
    std::uint32_t slot_size = 0;
    std::uint32_t size_class = 0;
    std::size_t slots_before = 0;  // in its class's earlier chunks
    std::unique_ptr<Chunk> chunk;
  };
  struct SizeClass {
    std::vector<std::uint32_t> chunks;  // all full but the last, which may be empty and wait for reuse
    Contents contents;
    std::size_t slots = 0;
    std::size_t fresh_from = kNoneFresh;
  };

  static unsigned step(std::size_t size) {
    return std::max(static_cast<unsigned>(std::bit_width(size - 1)), 8U) - 6;
  }
  static std::uint32_t slot_of(Ref ref) { return ref & (kMaxSlots - 1); }
  const Extent& extent(Ref ref) const { return extents_[ref >> kSlotBits]; }
  Chunk& chunk(std::uint32_t id) const { return *extents_[id].chunk; }
  std::uint32_t class_for(std::size_t size, Contents contents);
  Ref last_of(const SizeClass& size_class) const;
  void add_chunk(std::uint32_t class_id, std::size_t slot_size);
  void drop_empty_chunk(SizeClass& size_class);

  Memory& memory_;
  std::vector<Extent> extents_;
  std::vector<std::uint32_t> unused_ids_;
  std::vector<SizeClass> classes_;
  std::vector<std::uint16_t> class_by_size_;  // one more than its place in `classes_`, or 0
  std::vector<std::uint32_t> classes_with_fresh_;
  bool tracks_fresh_ = false;
  bool promotable_ = false;
};

}  // namespace miftah
