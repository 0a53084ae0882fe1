#pragma once

#include <array>

#include "protocol/lua/mappings.hpp"

namespace miftah {

// All the memory of one Lua state. Destroying it frees every block, whatever Lua was doing.
//
// A large block is a mapping of its own. The others lie end to end in regions, and free neighbours merge:
//
//   in use   | tag | bytes ...                      |     The 4-byte tag has the block's size, and says
//   free     | tag | next | previous | ...   | size |     whether it and the block before it are free.
class Arena {
 public:
  Arena(Memory& memory, Mappings::Consent consent) : mappings_(memory, std::move(consent)) {}

  // As malloc, realloc and free, but aligned to 8 bytes. They throw on failure, and only free takes null.
  void* allocate(std::size_t bytes);
  void* resize(void* block, std::size_t bytes);
  void free(void* block);

  std::size_t booked() const { return mappings_.booked(); }

 private:
  struct Block;

  static constexpr std::size_t kAlignment = 8;
  static constexpr std::size_t kLargestRecent = 256;
  static constexpr std::size_t kBins = 64;

  Block* carve(std::size_t size);
  Block* take_free(std::size_t size);
  Block* grow(std::size_t size);
  void merge_recent();
  Block* merge_with_neighbours(Block* block);
  void add_to_bin(Block* block);
  void remove_from_bin(Block* block);

  Mappings mappings_;
  // Small blocks that were freed, by exact size. They count as in use, and merge only to avoid growth.
  std::array<Block*, kLargestRecent / kAlignment + 1> recent_{};
  std::array<Block*, kBins> bins_{};  // free blocks, in four lists for each doubling of size
  std::uint64_t filled_bins_ = 0;
  char* region_ = nullptr;  // the newest
  std::size_t region_used_ = 0;
};

}  // namespace miftah
