#pragma once

#include "store/collections/tree.hpp"

namespace miftah {

constexpr std::size_t kSortingBytesPerElement = 32;

// Adds any number of elements, in any order, to a hash, a set or a sorted set, and announces nothing. A field
// that it already has keeps its value. Call it within an attempt.
void sort_in(Tree& tree, const Run& elements);

}  // namespace miftah
