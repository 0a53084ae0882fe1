#include "store/collections/forest.hpp"

#include "store/collections/search.hpp"

namespace miftah {
namespace {

// Fewer sizes mean fewer moves as a leaf grows, and fewer partly filled pages.
constexpr std::size_t kLeafGrain = kCacheLine;
constexpr std::size_t kFreedBytesPerStep = 512 * kKiB;

std::size_t slot_for(std::size_t size) {
  return Heap::slot_size_for(round_up(sizeof(Leaf) + size, kLeafGrain));
}

// A large leaf lies in a blob, after a pointer to that.
bool is_large(std::size_t size) {
  return size >= kBlobBytes;
}

Pages::Run& pages_of(Leaf& large) {
  return *static_cast<Pages::Run*>(load<void*>(reinterpret_cast<char*>(&large) - sizeof(void*)));
}

std::ptrdiff_t cost_of(Leaf& leaf) {
  return static_cast<std::ptrdiff_t>(is_large(leaf.size) ? pages_of(leaf).size : slot_for(leaf.size));
}

// So that the push which follows cannot fail.
template <typename List>
void make_room_in(List& list) {
  if (list.size() == list.capacity()) list.reserve(2 * list.size() + 16);
}

template <typename List>
void empty_out(List& list) {
  list.clear();
  if (list.capacity() > kKiB) list.shrink_to_fit();
}

}  // namespace

Forest::Forest(Memory& memory, Undo& undo)
    : memory_(memory), undo_(undo), heap_(memory), created_(&memory), retired_(&memory), unlinked_(&memory) {}

Forest::~Forest() {
  while (live_ != nullptr) refer(*live_, -1);
  while (has_dead()) free_some();
}

// Creating

void Forest::begin() {
  if (std::exchange(has_begun_, true)) return;
  heap_.begin_fresh();
  bytes_before_ = bytes_;
}

void Forest::count(Tree& tree, std::ptrdiff_t bytes) {
  if (bytes == 0) return;
  open(tree);
  tree.bytes += bytes;
  undo_.growth += bytes;
}

template <typename T>
T& Forest::create(Block::Kind kind) {
  begin();
  make_room_in(created_);
  T* object = std::construct_at(static_cast<T*>(memory_.allocate_for_keys(sizeof(T))));
  created_.push_back({object, kind});
  bytes_ += sizeof(T);
  return *object;
}

Tree& Forest::plant(Type type) {
  Tree& tree = create<Tree>(Block::Kind::Tree);
  tree.type = type;
  tree.forest = this;
  link(tree);
  for (const Order order : {field_order(type), rank_order(type)}) {
    if (tree.root(order) != nullptr) continue;
    Node& root = new_node(tree);
    Leaf& leaf = new_leaf(tree, 0);
    root.holds_leaves = true;
    root.children[root.size++] = &leaf;
    leaf.parent = tree.root(order) = &root;
  }
  return tree;
}

Node& Forest::new_node(Tree& tree) {
  Node& node = create<Node>(Block::Kind::Node);
  node.saved_in = undo_.attempt;
  count(tree, sizeof node);
  return node;
}

Leaf& Forest::new_leaf(Tree& tree, std::size_t size) {
  begin();
  Leaf* leaf = nullptr;
  if (is_large(size)) {
    make_room_in(created_);
    const Blob blob(memory_, sizeof(void*) + sizeof(Leaf) + size);
    Pages::refer(blob.run(), 1, 0);
    leaf = reinterpret_cast<Leaf*>(put<void*>(blob.bytes(), &blob.run()));
    leaf->ref = static_cast<Ref>(created_.size());
    created_.push_back({leaf, Block::Kind::LargeLeaf});
  } else {
    const Ref ref = heap_.allocate(slot_for(size));
    leaf = &leaf_at(ref);
    leaf->ref = ref;
  }
  leaf->size = static_cast<std::uint32_t>(size);
  bytes_ += cost_of(*leaf);
  count(tree, cost_of(*leaf));
  return *leaf;
}

// Changing

void Forest::open(Node& node) {
  if (node.saved_in == undo_.attempt) return;
  undo_.save(reinterpret_cast<char*>(&node), sizeof node);
  node.saved_in = undo_.attempt;
}

// A large leaf's `ref` is its place among what its attempt created.
bool Forest::is_fresh(Leaf& leaf) const {
  if (!is_large(leaf.size)) return heap_.is_fresh(leaf.ref);
  return leaf.ref < created_.size() && created_[leaf.ref].at == &leaf;
}

void Forest::set_parent(Leaf& leaf, Node& parent) {
  if (!is_fresh(leaf)) return set(leaf.parent, &parent);
  leaf.parent = &parent;
}

bool Forest::open_in_place(Leaf& leaf, std::size_t size, std::size_t offset, std::size_t end) {
  if (is_large(leaf.size) || is_large(size) || slot_for(size) != slot_for(leaf.size)) return false;
  if (heap_.is_fresh(leaf.ref)) return true;
  if (!undo_.is_cheap_to_save(end - offset)) return false;
  undo_.save(leaf.bytes() + offset, end - offset);
  set(leaf.size, leaf.size);
  return true;
}

void Forest::retire(Tree& tree, Leaf& leaf) {
  begin();
  count(tree, -cost_of(leaf));
  if (!is_fresh(leaf)) {
    return is_large(leaf.size) ? retired_.push_back({&leaf, Block::Kind::LargeLeaf})
                               : unlinked_.push_back(leaf.ref);
  }
  if (is_large(leaf.size)) created_[leaf.ref].at = nullptr;
  free(leaf);
}

void Forest::retire(Tree& tree, Node& node) {
  begin();
  count(tree, -static_cast<std::ptrdiff_t>(sizeof node));
  retired_.push_back({&node, Block::Kind::Node});
}

// The end of an attempt

void Forest::keep() {
  for (const Ref ref : unlinked_) leaf_at(ref).parent = nullptr;
  for (const Ref ref : unlinked_) {
    heap_.release_dead(
        ref, [&](Ref last) { return leaf_at(last).parent == nullptr; }, [&](Ref dead) { release(dead); });
  }
  for (const Block block : retired_) free(block);
  end();
  // Or a pipeline could leave dead trees faster than free_some() frees them.
  free_dead_down_to(bytes_before_);
}

void Forest::undo() {
  while (const std::optional<Ref> fresh = heap_.last_fresh()) release(*fresh);
  for (const Block block : created_) free(block);
  end();
}

void Forest::end() {
  heap_.end_fresh();
  has_begun_ = false;
  empty_out(created_);
  empty_out(retired_);
  empty_out(unlinked_);
}

// Freeing

void Forest::release(Ref ref) {
  bytes_ -= heap_.slot_size(ref);
  const Ref last = heap_.last_like(ref);
  if (last == ref) return heap_.release(ref);
  Node& parent = *leaf_at(last).parent;
  parent.children[parent.index_of(&leaf_at(last))] = &leaf_at(ref);
  heap_.release(ref);
  leaf_at(ref).ref = ref;
}

void Forest::free(Block block) {
  if (block.at == nullptr) return;
  if (block.kind == Block::Kind::LargeLeaf) {
    Leaf& leaf = *static_cast<Leaf*>(block.at);
    bytes_ -= cost_of(leaf);
    return Pages::refer(pages_of(leaf), -1, 0);
  }
  if (block.kind == Block::Kind::Tree) unlink(*static_cast<Tree*>(block.at));
  const std::size_t size = block.kind == Block::Kind::Tree ? sizeof(Tree) : sizeof(Node);
  bytes_ -= size;
  memory_.deallocate_for_keys(block.at, size);
}

void Forest::free(Leaf& leaf) {
  is_large(leaf.size) ? free({&leaf, Block::Kind::LargeLeaf}) : release(leaf.ref);
}

void Forest::free_some() {
  free_dead_down_to(bytes_ - std::min(bytes_, kFreedBytesPerStep));
}

void Forest::free_dead_down_to(std::size_t bytes) {
  while (has_dead() && bytes_ > bytes) {
    Tree& tree = *dead_;
    if (!free_last_leaf(tree.roots[0]) && !free_last_leaf(tree.roots[1])) free({&tree, Block::Kind::Tree});
  }
}

// What is left stays a tree, since its leaves may yet be moved.
bool Forest::free_last_leaf(Node*& root) {
  if (root == nullptr) return false;
  Node* node = last_leaf(*root).node;
  free(node->leaf(node->size - 1));
  while (node != nullptr && --node->size == 0) {
    if (node == root) root = nullptr;
    free({std::exchange(node, node->parent), Block::Kind::Node});
  }
  return true;
}

// The lists of trees

void Forest::refer(Tree& tree, int records) {
  const bool changes_list = tree.records == 0 || tree.records + records == 0;
  if (changes_list) tree.forest->unlink(tree);
  tree.records += records;
  if (changes_list) tree.forest->link(tree);
}

void Forest::link(Tree& tree) {
  tree.newer = nullptr;
  tree.older = std::exchange(list_of(tree), &tree);
  if (tree.older != nullptr) tree.older->newer = &tree;
}

void Forest::unlink(Tree& tree) {
  for (Walker* walker : walkers_) {
    if (walker->tree == &tree) *walker = {.tree = tree.older};
  }
  (tree.newer != nullptr ? tree.newer->older : list_of(tree)) = tree.older;
  if (tree.older != nullptr) tree.older->newer = tree.newer;
}

}  // namespace miftah
