#pragma once

// A small collection is one run, and is its record's value: | count 1 | element | element | ...
// It keeps the order in which elements came, except that a sorted set and a stream are sorted.

#include "store/collections/element.hpp"

namespace miftah {

constexpr std::size_t kSmallHeader = 1;
constexpr std::string_view kEmptySmall{"\0", kSmallHeader};

// A hash keeps its order as long as Redis's does: up to 128 fields and values of 64 bytes.
constexpr std::size_t most_small_bytes(Type type) {
  return type == Type::Hash ? kRunElements * 2 * (1 + 64) : 4 * kKiB - 2 * kSmallHeader;
}

inline Run run_of_small(std::string_view value) {
  return {value.substr(kSmallHeader), load<std::uint8_t>(value.data())};
}

}  // namespace miftah
