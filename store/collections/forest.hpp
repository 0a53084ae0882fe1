#pragma once

#include <vector>

#include "store/collections/tree.hpp"
#include "store/undo.hpp"

namespace miftah {

// Owns the memory of all large collections, and can take back what an attempt did to it. Trees change only
// within an attempt. As in a Database, nothing older is freed or moved until keep().
class Forest {
 public:
  // How far a copy of all trees has got. It goes from newer trees to older ones.
  struct Walker {
    Tree* tree = nullptr;
    bool has_begun = false;
    std::uint64_t cursor = 0;  // in a list, how many elements are behind it
  };

  Forest(Memory& memory, Undo& undo);
  Forest(const Forest&) = delete;
  Forest& operator=(const Forest&) = delete;
  ~Forest();

  // Within an attempt. Each may throw NoRoom.

  // Empty, and held by no record yet.
  Tree& plant(Type type);
  Node& new_node(Tree& tree);
  // It must be given to a parent before the next retire().
  Leaf& new_leaf(Tree& tree, std::size_t size);
  // For what the tree no longer names. Other leaves may move.
  void retire(Tree& tree, Leaf& leaf);
  void retire(Tree& tree, Node& node);
  // Whether the leaf can be given this size where it lies. If so, bytes from `offset` to `end` may change.
  bool open_in_place(Leaf& leaf, std::size_t size, std::size_t offset, std::size_t end);
  // These save what a write to a tree, a node, a leaf or a walker will overwrite.
  void open(Tree& tree) {
    if (tree.saved_in == undo_.attempt) return;
    undo_.save(reinterpret_cast<char*>(&tree), offsetof(Tree, owner));
    tree.saved_in = undo_.attempt;
  }
  void open(Node& node);
  void set_parent(Leaf& leaf, Node& parent);
  template <typename T>
  void set(T& field, std::type_identity_t<T> value) {
    undo_.save(reinterpret_cast<char*>(&field), sizeof(std::array<T, 1>));
    field = value;
  }
  // Saves only the one field, until the attempt has saved so much that whole nodes are cheaper.
  template <typename T>
  void set(Node& node, T& field, std::type_identity_t<T> value) {
    if (node.saved_in != undo_.attempt && undo_.is_cheap_to_save(sizeof node)) return set(field, value);
    open(node);
    field = value;
  }

  void keep();
  // After the overwritten bytes are back, and the attempt's records are gone.
  void undo();
  bool has_begun() const { return has_begun_; }

  // Counts the records that hold a tree. With the last one it is left for free_some().
  static void refer(Tree& tree, int records);
  bool has_dead() const { return dead_ != nullptr; }
  void free_some();

  Tree* newest() const { return live_; }
  // A walker is moved on when its tree dies.
  void add(Walker& walker) { walkers_.push_back(&walker); }
  void remove(Walker& walker) { std::erase(walkers_, &walker); }
  const std::vector<Walker*>& walkers() const { return walkers_; }

  std::size_t bytes() const { return bytes_; }
  Heap& heap() { return heap_; }
  const Heap& heap() const { return heap_; }
  Memory& memory() const { return memory_; }

 private:
  // What lies outside the heap, and so never moves.
  struct Block {
    enum class Kind : std::uint8_t { Tree, Node, LargeLeaf };
    void* at;
    Kind kind;
  };
  using Blocks = std::pmr::vector<Block>;

  void begin();
  void count(Tree& tree, std::ptrdiff_t bytes);
  template <typename T>
  T& create(Block::Kind kind);
  void free(Block block);
  void free(Leaf& leaf);
  bool is_fresh(Leaf& leaf) const;
  void release(Ref ref);
  Leaf& leaf_at(Ref ref) const { return *reinterpret_cast<Leaf*>(heap_.at(ref)); }
  void free_dead_down_to(std::size_t bytes);
  bool free_last_leaf(Node*& root);
  Tree*& list_of(const Tree& tree) { return tree.records > 0 ? live_ : dead_; }
  void link(Tree& tree);
  void unlink(Tree& tree);
  void end();

  Memory& memory_;
  Undo& undo_;
  Heap heap_;
  Tree* live_ = nullptr;
  Tree* dead_ = nullptr;
  std::vector<Walker*> walkers_;
  std::size_t bytes_ = 0;
  std::size_t bytes_before_ = 0;  // when the attempt began
  bool has_begun_ = false;
  Blocks created_;
  Blocks retired_;
  std::pmr::vector<Ref> unlinked_;
};

}  // namespace miftah
