#pragma once

#include <span>

#include "store/collections/forest.hpp"
#include "store/collections/search.hpp"

namespace miftah {

// A change to one run: some elements go from `offset` on, and one may come in their place.
struct Splice {
  std::size_t added_bytes(bool paired) const { return added != nullptr ? packed_size(*added, paired) : 0; }
  std::ptrdiff_t growth() const { return (added != nullptr ? 1 : 0) - static_cast<std::ptrdiff_t>(removed); }

  std::size_t offset = 0;
  std::size_t removed_bytes = 0;
  std::size_t removed = 0;
  const Element* added = nullptr;
};

// Changes what lies under one root of a tree, and keeps it balanced. If it throws, the attempt must be
// undone.
class Editor {
 public:
  struct Item {
    bool operator<(const Item& other) const {
      return key != other.key ? key < other.key : element.field < other.element.field;
    }

    std::uint64_t key;
    Element element;
  };
  static constexpr std::size_t kMostMerged = 480;

  Editor(Tree& tree, Order order)
      : forest_(*tree.forest), tree_(tree), order_(order), paired_(has_values(tree.type)) {}

  // Every Place under this root dies.
  void splice(Place place, const Splice& change);
  // Adds a leaf at the end. The tree must not be empty.
  void append(const Run& run);
  // Adds sorted items that all belong in this leaf, and returns those that were new.
  std::span<Item> merge(Place place, std::span<Item> added);

 private:
  std::size_t most_elements() const;
  void rewrite(Place place, const Splice& change);
  void add_beside(Place place, Element element, bool in_front);
  void divide(Place place, const Splice& change);
  std::size_t leaves_for(std::span<const Item> items) const;
  void spread(Place place, std::span<const Item> items, std::size_t leaves);
  Leaf& leaf_of(std::span<const Item> items);
  void merge_leaves(Place place);

  void add_count(Place place, std::ptrdiff_t growth);
  void replace_leaf(Place place, Leaf& leaf, std::size_t count);
  Place add_leaf_after(Place place, std::uint64_t bound, Leaf& leaf, std::size_t count);
  void insert_child(Place place, std::uint64_t bound, void* child, std::size_t count);
  std::size_t move_children(Node& from, unsigned first, Node& to);
  void split(Node& node);
  void remove_child(Place place);
  void merge_nodes(Node& node);

  Forest& forest_;
  Tree& tree_;
  Order order_;
  bool paired_;
};

}  // namespace miftah
