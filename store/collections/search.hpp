#pragma once

#include "store/collections/tree.hpp"

namespace miftah {

// A number that orders elements as far as 64 bits can. Fields break ties.
std::uint64_t sort_key(Order order, Element element);
std::uint64_t sort_key(double score);

// What is sought.
struct Target {
  // Where to stop among the elements with the same sort key.
  enum class Tie : std::uint8_t { BeforeAll, AtField, AfterField, AfterAll };

  Order order;
  std::uint64_t key = 0;
  std::string_view field;
  Tie tie = Tie::AtField;
};

// Where an element lies or would go.
struct Spot {
  Place place;             // of its leaf, unless the collection is small
  std::size_t offset = 0;  // in the run
  std::size_t size = 0;    // of the element there, if that is the one sought
  std::size_t rank = 0;    // in the run
  Element element;
};

Spot seek_in(const Run& run, bool paired, const Target& target);
Spot seek_in(const Run& run, bool paired, std::size_t rank);

Place descend(Node& root, bool paired, const Target& target);
// The rank becomes that within the leaf. One past the last element is in the last leaf.
Place descend(Node& root, std::size_t& rank);

Place last_leaf(Node& root);

std::size_t elements_before(Place place);
// The lowest sort key that belongs to a later leaf, or 0 if there is none.
std::uint64_t next_bound(Place place);

}  // namespace miftah
