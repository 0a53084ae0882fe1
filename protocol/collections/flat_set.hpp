#pragma once

#include <bit>
#include <optional>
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

  // The value's place, which is the number of values that came before it, and whether it is new.
  std::pair<std::size_t, bool> find_or_insert(T value, Hash hash) {
    if (values_.size() * 4 >= slots_.size() * 3) grow();
    std::uint64_t& slot = slots_[locate(value, hash)];
    if (slot != 0) return {place_in(slot), false};
    values_.push_back(value);
    slot = (hash & ~kNumber) | values_.size();
    return {place_in(slot), true};
  }

  // True if it is new.
  bool insert(T value, Hash hash) { return find_or_insert(value, hash).second; }

  std::optional<std::size_t> find(T value, Hash hash) const {
    const std::uint64_t slot = slots_[locate(value, hash)];
    return slot != 0 ? std::optional(place_in(slot)) : std::nullopt;
  }

 private:
  static constexpr std::uint64_t kNumber = 0xFFFFFFFF;

  static std::size_t place_in(std::uint64_t slot) { return (slot & kNumber) - 1; }

  // The index of the slot that matches, or else of the empty one where the search ends.
  template <typename Matches>
  std::size_t probe(Hash hash, Matches matches) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = (hash >> 32) & mask;
    while (slots_[at] != 0 && !matches(slots_[at])) at = (at + 1) & mask;
    return at;
  }

  std::size_t locate(T value, Hash hash) const {
    return probe(hash, [&](std::uint64_t held) {
      return (held ^ hash) <= kNumber && values_[place_in(held)] == value;
    });
  }

  void grow() {
    std::pmr::vector<std::uint64_t> others(2 * slots_.size(), &scratch_);
    others.swap(slots_);
    for (const std::uint64_t slot : others) {
      if (slot != 0) slots_[probe(slot, [](std::uint64_t /*held*/) { return false; })] = slot;
    }
  }

  Scratch<2 * kKiB> scratch_;
  std::pmr::vector<std::uint64_t> slots_;
  std::pmr::vector<T> values_;
};

}  // namespace miftah::commands
