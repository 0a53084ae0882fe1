#pragma once

#include <bit>
#include <vector>

#include "store/bytes.hpp"
#include "store/memory/memory.hpp"

namespace miftah::commands {

// The hash of an object that has no padding.
template <typename T>
Hash hash_of(const T& object) {
  static_assert(std::has_unique_object_representations_v<T>);
  const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(object);
  return hash_key({bytes.data(), bytes.size()});
}

// Tells which values one command has met before. It borrows whatever they point to.
//
// The values lie in the order they came. A slot is 0, or in bits: | top of the hash 32 | value's number 32 |
template <typename T>
class FlatSet {
 public:
  FlatSet(Memory& memory, std::size_t expected)
      : scratch_(memory), slots_(std::bit_ceil(expected + expected / 2 + 4), &scratch_), values_(&scratch_) {
    values_.reserve(expected);
  }

  // True if it is new.
  bool insert(T value, Hash hash) {
    if (values_.size() * 4 >= slots_.size() * 3) grow();
    std::uint64_t& slot = probe(hash, [&](std::uint64_t held) {
      return (held ^ hash) <= kNumber && values_[(held & kNumber) - 1] == value;
    });
    if (slot != 0) return false;
    values_.push_back(value);
    slot = (hash & ~kNumber) | values_.size();
    return true;
  }

 private:
  static constexpr std::uint64_t kNumber = 0xFFFFFFFF;

  // The slot that matches, or else the empty one where the search ends.
  template <typename Matches>
  std::uint64_t& probe(Hash hash, Matches matches) {
    for (std::size_t at = hash >> 32;; ++at) {
      std::uint64_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot == 0 || matches(slot)) return slot;
    }
  }

  void grow() {
    std::pmr::vector<std::uint64_t> others(2 * slots_.size(), &scratch_);
    others.swap(slots_);
    for (const std::uint64_t slot : others) {
      if (slot != 0) probe(slot, [](std::uint64_t /*held*/) { return false; }) = slot;
    }
  }

  Scratch<2 * kKiB> scratch_;
  std::pmr::vector<std::uint64_t> slots_;
  std::pmr::vector<T> values_;
};

}  // namespace miftah::commands
