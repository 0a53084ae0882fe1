#pragma once

// A large collection is a counted B+tree. Its leaves are runs of packed elements, like a small collection.
//
//   Tree --> Node --> Node | bounds, children, counts |
//                      ^  \--> Leaf | parent, ref, size | element | element | ...
//                      '--------------------'

#include <algorithm>

#include "store/collections/element.hpp"
#include "store/memory/heap.hpp"

namespace miftah {

class Forest;
struct Node;

enum class Order : std::uint8_t {
  Hashed,  // between leaves by the field's hash; within one, as added
  Scored,
  Bytewise,
  Placed,
};

// The order that ranks count in, and the one in which a field is looked up.
constexpr Order rank_order(Type type) {
  if (type == Type::SortedSet) return Order::Scored;
  if (type == Type::List) return Order::Placed;
  return type == Type::Stream ? Order::Bytewise : Order::Hashed;
}
constexpr Order field_order(Type type) {
  return type == Type::SortedSet ? Order::Hashed : rank_order(type);
}

// Its elements follow it. It may move whenever another leaf is freed, which is why it knows its parent.
struct Leaf {
  char* bytes() { return reinterpret_cast<char*>(this + 1); }

  Node* parent;
  Ref ref;
  std::uint32_t size;
};

struct Node {
  static constexpr unsigned kWidth = 32;

  Leaf& leaf(unsigned index) const { return *static_cast<Leaf*>(children[index]); }
  Node& node(unsigned index) const { return *static_cast<Node*>(children[index]); }
  unsigned index_of(const void* child) const {
    return static_cast<unsigned>(std::ranges::find(children, child) - children.begin());
  }

  Node* parent = nullptr;
  std::uint64_t saved_in = 0;  // the last attempt that need not save what it overwrites here
  unsigned size = 0;
  bool holds_leaves = false;
  // No sort key in a child is below its bound, or above the next child's. The first bound means nothing.
  std::array<std::uint64_t, kWidth> bounds{};
  std::array<void*, kWidth> children{};
  std::array<std::size_t, kWidth> counts{};  // of elements
};

struct Tree {
  // A sorted set has all its elements under both roots.
  Node*& root(Order order) { return roots[order == Order::Hashed ? 0 : 1]; }

  std::array<Node*, 2> roots{};
  std::size_t size = 0;
  std::size_t bytes = 0;
  // The packed size of the last element by rank, or 0 if unknown. A leaf can be read only from its start.
  std::size_t last_bytes = 0;
  std::uint64_t saved_in = 0;  // as in a Node; an attempt saves the fields up to here
  // Enough to find the key that holds it.
  struct Owner {
    Hash hash = 0;
    Db db = 0;
  } owner;
  Type type = Type::Hash;
  bool is_partial = false;  // replay has seen only the start of its copy
  std::uint32_t records = 0;
  Forest* forest = nullptr;
  Tree* newer = nullptr;
  Tree* older = nullptr;
};

// A child of a node.
struct Place {
  Leaf& leaf() const { return node->leaf(index); }
  std::size_t count() const { return node->counts[index]; }
  Run run() const { return {{leaf().bytes(), leaf().size}, count()}; }

  Node* node = nullptr;
  unsigned index = 0;
};

}  // namespace miftah
