#include "protocol/lua/arena.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace miftah {
namespace {

using Tag = std::uint32_t;
constexpr Tag kFree = 1;
constexpr Tag kAfterFree = 2;
constexpr Tag kOwnMapping = 4;
constexpr Tag kFlags = kFree | kAfterFree | kOwnMapping;

constexpr std::size_t kSmallestBlock = 2 * sizeof(Tag) + 2 * sizeof(void*);
constexpr std::size_t kLargeBytes = 8 * Mappings::kStep;
constexpr std::size_t kRegionSize = 128 * Mappings::kStep;
constexpr std::size_t kFirstBlock = 8;  // where it begins in a mapping, after its tag

std::size_t mapping_size(std::size_t bytes) {
  return round_up(kFirstBlock + bytes, Mappings::kStep);
}

// The last bin also has everything larger.
constexpr std::size_t bin_of(std::size_t size) {
  const std::size_t doublings = std::bit_width(size) - std::bit_width(kSmallestBlock);
  return std::min<std::size_t>(doublings * 4 + (size >> (doublings + 2)) % 4, 63);
}
static_assert(bin_of(kLargeBytes + kSmallestBlock) < 63, "every request has a bin above its own");

}  // namespace

// Its address is the one that Lua is given. The links are there only while it is free.
struct Arena::Block {
  static Block* at(void* address) { return static_cast<Block*>(address); }

  char* bytes() { return reinterpret_cast<char*>(this); }
  Tag& tag() { return reinterpret_cast<Tag*>(this)[-1]; }
  Tag& size_of_free_before() { return reinterpret_cast<Tag*>(this)[-2]; }
  std::size_t size() { return tag() & ~kFlags; }
  Block* after() { return at(bytes() + size()); }
  char* mapping() { return bytes() - kFirstBlock; }

  Block* next;
  Block* previous;
};

void* Arena::allocate(std::size_t bytes) {
  if (bytes >= kLargeBytes) {
    Block* block = Block::at(mappings_.map(mapping_size(bytes), mapping_size(bytes)) + kFirstBlock);
    block->tag() = kOwnMapping;
    return block;
  }
  const std::size_t size = std::max(round_up(sizeof(Tag) + bytes, kAlignment), kSmallestBlock);
  if (size > kLargestRecent || recent_[size / kAlignment] == nullptr) return carve(size);
  Block*& recent = recent_[size / kAlignment];
  return std::exchange(recent, recent->next);
}

[[gnu::noinline]] void* Arena::resize(void* block, std::size_t bytes) {
  Block* old = Block::at(block);
  const bool mapped = (old->tag() & kOwnMapping) != 0;
  if (mapped && bytes >= kLargeBytes) {
    return mappings_.resize(old->mapping(), mapping_size(bytes)) + kFirstBlock;
  }
  const std::size_t kept = mapped ? bytes : std::min(bytes, old->size() - sizeof(Tag));
  void* moved = std::memcpy(allocate(bytes), block, kept);
  free(block);
  return moved;
}

void Arena::free(void* block) {
  if (block == nullptr) return;
  Block* freed = Block::at(block);
  if ((freed->tag() & kOwnMapping) != 0) return mappings_.unmap(freed->mapping());
  if (freed->size() > kLargestRecent) return add_to_bin(merge_with_neighbours(freed));
  freed->next = std::exchange(recent_[freed->size() / kAlignment], freed);
}

[[gnu::noinline]] Arena::Block* Arena::carve(std::size_t size) {
  Block* block = take_free(size);
  if (block == nullptr) {
    merge_recent();
    block = take_free(size);
  }
  if (block == nullptr) block = grow(size);

  if (const std::size_t spare = block->size() - size; spare >= kSmallestBlock) {
    block->tag() = static_cast<Tag>(size);
    block->after()->tag() = static_cast<Tag>(spare);
    add_to_bin(block->after());
  } else {
    block->tag() &= ~kFree;
    block->after()->tag() &= ~kAfterFree;
  }
  return block;
}

// The first block of the size's own bin may be large enough. Any block of a higher bin is.
Arena::Block* Arena::take_free(std::size_t size) {
  const std::size_t bin = bin_of(size);
  Block* block = bins_[bin];
  if (block == nullptr || block->size() < size) {
    const std::uint64_t higher = filled_bins_ >> (bin + 1);
    if (higher == 0) return nullptr;
    block = bins_[bin + 1 + std::countr_zero(higher)];
  }
  remove_from_bin(block);
  return block;
}

// The used part of a region ends with the tag of an empty block, which here becomes the new one.
Arena::Block* Arena::grow(std::size_t size) {
  const std::size_t more = mapping_size(size);
  Block* block = nullptr;
  if (region_ != nullptr && region_used_ + more <= kRegionSize) {
    mappings_.use_more(region_, more);
    block = Block::at(region_ + region_used_);
    block->tag() |= static_cast<Tag>(more);
    region_used_ += more;
  } else {
    region_ = mappings_.map(kRegionSize, more);
    block = Block::at(region_ + kFirstBlock);
    block->tag() = static_cast<Tag>(more - kFirstBlock);
    region_used_ = more;
  }
  return merge_with_neighbours(block);
}

void Arena::merge_recent() {
  for (Block*& recent : recent_) {
    while (recent != nullptr) add_to_bin(merge_with_neighbours(std::exchange(recent, recent->next)));
  }
}

// Neither the block nor the result is in a bin.
Arena::Block* Arena::merge_with_neighbours(Block* block) {
  std::size_t size = block->size();
  if (Block* after = block->after(); (after->tag() & kFree) != 0) {
    remove_from_bin(after);
    size += after->size();
  }
  if ((block->tag() & kAfterFree) != 0) {
    block = Block::at(block->bytes() - block->size_of_free_before());
    remove_from_bin(block);
    size += block->size();
  }
  block->tag() = static_cast<Tag>(size);
  return block;
}

void Arena::add_to_bin(Block* block) {
  block->tag() |= kFree;
  block->after()->tag() |= kAfterFree;
  block->after()->size_of_free_before() = static_cast<Tag>(block->size());
  const std::size_t bin = bin_of(block->size());
  block->previous = nullptr;
  block->next = std::exchange(bins_[bin], block);
  if (block->next != nullptr) block->next->previous = block;
  filled_bins_ |= std::uint64_t{1} << bin;
}

void Arena::remove_from_bin(Block* block) {
  const std::size_t bin = bin_of(block->size());
  (block->previous != nullptr ? block->previous->next : bins_[bin]) = block->next;
  if (block->next != nullptr) block->next->previous = block->previous;
  if (bins_[bin] == nullptr) filled_bins_ &= ~(std::uint64_t{1} << bin);
}

}  // namespace miftah
