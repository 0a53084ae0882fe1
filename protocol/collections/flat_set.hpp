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
// The values lie in the order they came. A slot holds a value's number, from 1, below its hash's top bits.
template <typename T>
class FlatSet {
 public:
  // It never grows, so `most` must bound the number of distinct values.
  FlatSet(Memory& memory, std::size_t most)
      : scratch_(memory), slots_(std::bit_ceil(most + most / 2 + 1), &scratch_), values_(&scratch_) {
    values_.reserve(most);
  }

  // True if it is new.
  bool insert(T value, Hash hash) {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = hash & mask;
    for (; slots_[at] != 0; at = (at + 1) & mask) {
      if ((slots_[at] ^ hash) <= mask && values_[(slots_[at] & mask) - 1] == value) return false;
    }
    values_.push_back(value);
    slots_[at] = (hash & ~mask) | values_.size();
    return true;
  }

 private:
  Scratch<2 * kKiB> scratch_;
  std::pmr::vector<std::uint64_t> slots_;
  std::pmr::vector<T> values_;
};

}  // namespace miftah::commands
