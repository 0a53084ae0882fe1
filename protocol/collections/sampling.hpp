#pragma once

// Scans and random picks, which are the same for hashes, sets and sorted sets.

#include <random>

#include "protocol/collections/common.hpp"
#include "protocol/collections/flat_set.hpp"

namespace miftah::commands {

// HSCAN, SSCAN and ZSCAN.
void scan_elements(const Call& call, Type type);
// HRANDFIELD, SRANDMEMBER and ZRANDMEMBER.
void random_elements(const Call& call, Type type);

// The same two, as the handlers of rows.
template <Type kType>
void scan_elements(const Call& call) {
  scan_elements(call, kType);
}
template <Type kType>
void random_elements(const Call& call) {
  random_elements(call, kType);
}

// Random numbers for one command: the process's secret hash of numbers that never come twice.
class Dice {
 public:
  using result_type = Hash;

  explicit Dice(const Call& call) : state_{0, call.service.statistics.work.commands, call.store().now()} {}

  std::size_t below(std::size_t bound) {
    return std::uniform_int_distribution<std::size_t>(0, bound - 1)(*this);
  }

  static constexpr Hash min() { return 0; }
  static constexpr Hash max() { return std::numeric_limits<Hash>::max(); }
  Hash operator()() {
    ++state_[0];
    return std::rotl(hash_of(state_), 32);  // the top bits decide, and only a hash's lower half is even
  }

 private:
  std::array<std::uint64_t, 3> state_;
};

// Visits `count` different elements, of which there must be enough. Every choice is as likely as any other.
template <typename Visit>
void for_each_sampled(const Call& call, const Collection& collection, std::size_t count, Visit visit) {
  constexpr std::size_t kStepsPerLookup = 8;
  const std::size_t size = collection.size();
  Dice dice(call);
  if (count * kStepsPerLookup >= size) {
    std::size_t left = size;
    return collection.for_each([&](Element element) {
      if (dice.below(left--) >= count) return;
      --count;
      visit(element);
    });
  }
  FlatSet<std::size_t> taken(call.store().memory(), count);
  while (count > 0) {
    const std::size_t rank = dice.below(size);
    if (!taken.insert(rank, hash_of(rank))) continue;
    --count;
    visit(collection.at(rank));
  }
}

}  // namespace miftah::commands
