#include "store/collections/editor.hpp"

#include <numeric>

namespace miftah {
namespace {

// A leaf of several elements is no larger, so that changing one never copies much.
constexpr std::size_t kLeafBytes = 4 * kKiB;

Place place_of(Node& node) {
  return {node.parent, node.parent->index_of(&node)};
}

}  // namespace

// Leaves

// A lookup reads half of a leaf, and each leaf costs about 70 bytes.
std::size_t Editor::most_elements() const {
  if (order_ == Order::Hashed) return kRunElements / 4;
  return order_ == Order::Placed ? kRunElements : kRunElements / 2;
}

void Editor::splice(Place place, const Splice& change) {
  const Run run = place.run();
  const std::size_t count = run.count + change.growth();
  const std::size_t size = run.bytes.size() - change.removed_bytes + change.added_bytes(paired_);
  if (count == 0 && (place.node->size > 1 || place.node->parent != nullptr)) {
    Leaf& leaf = place.leaf();
    add_count(place, change.growth());
    remove_child(place);
    return forest_.retire(tree_, leaf);
  }
  if (change.added == nullptr || count == 1 || (count <= most_elements() && size <= kLeafBytes)) {
    rewrite(place, change);
    if (size < run.bytes.size()) merge_leaves(place);
    return;
  }
  // At the end of a leaf nothing need be copied, which keeps a queue's leaves full and a large element still.
  if (change.removed == 0 && order_ != Order::Hashed &&
      (change.offset == 0 || change.offset == run.bytes.size())) {
    return add_beside(place, *change.added, change.offset == 0);
  }
  if (change.removed == 0 && run.count == 1) {
    const std::uint64_t old_key = sort_key(order_, seek_in(run, paired_, 0).element);
    const std::uint64_t new_key = sort_key(order_, *change.added);
    if (new_key != old_key) return add_beside(place, *change.added, new_key < old_key);
  }
  divide(place, change);
}

void Editor::append(const Run& run) {
  Leaf& leaf = forest_.new_leaf(tree_, run.bytes.size());
  put_bytes(leaf.bytes(), run.bytes);
  const std::uint64_t bound = sort_key(order_, seek_in(run, paired_, 0).element);
  merge_leaves(add_leaf_after(last_leaf(*tree_.root(order_)), bound, leaf, run.count));
}

void Editor::rewrite(Place place, const Splice& change) {
  Leaf& old = place.leaf();
  const std::string_view bytes = place.run().bytes;
  const std::string_view tail = bytes.substr(change.offset + change.removed_bytes);
  const std::size_t size = change.offset + change.added_bytes(paired_) + tail.size();
  const bool tail_moves = size != bytes.size();
  const bool in_place =
      forest_.open_in_place(old, size, change.offset, bytes.size() - (tail_moves ? 0 : tail.size()));
  Leaf& leaf = in_place ? old : forest_.new_leaf(tree_, size);
  if (!in_place) put_bytes(leaf.bytes(), bytes.substr(0, change.offset));
  if (!in_place || tail_moves) std::memmove(leaf.bytes() + size - tail.size(), tail.data(), tail.size());
  if (change.added != nullptr) pack(leaf.bytes() + change.offset, *change.added, paired_);
  leaf.size = static_cast<std::uint32_t>(size);
  if (in_place) return add_count(place, change.growth());
  replace_leaf(place, leaf, place.count() + change.growth());
  forest_.retire(tree_, old);
}

void Editor::add_beside(Place place, Element element, bool in_front) {
  Leaf& added = leaf_of(std::array{Item{0, element}});
  if (!in_front) return merge_leaves(add_leaf_after(place, sort_key(order_, element), added, 1));
  Leaf& old = place.leaf();
  const Run run = place.run();
  replace_leaf(place, added, 1);
  add_leaf_after(place, sort_key(order_, seek_in(run, paired_, 0).element), old, run.count);
  merge_leaves({added.parent, added.parent->index_of(&added)});
}

void Editor::divide(Place place, const Splice& change) {
  const Run run = place.run();
  Scratch<2 * kRunElements * sizeof(Item)> scratch(forest_.memory());
  std::pmr::vector<Item> items(&scratch);
  items.reserve(run.count + 1);
  const auto take = [&](Element element) { items.push_back({sort_key(order_, element), element}); };
  const char* at = run.bytes.data();
  while (at != run.bytes.data() + change.offset) take(unpack(at, paired_));
  take(*change.added);
  for (at += change.removed_bytes; at != run.end();) take(unpack(at, paired_));
  if (order_ == Order::Hashed) std::ranges::sort(items, {}, &Item::key);
  spread(place, items, 2);
}

std::span<Editor::Item> Editor::merge(Place place, std::span<Item> added) {
  const Run run = place.run();
  Scratch<(2 * kRunElements + kMostMerged) * sizeof(Item)> scratch(forest_.memory());
  std::pmr::vector<Item> old(&scratch);
  old.reserve(run.count);
  for (const char* at = run.bytes.data(); at != run.end();) {
    const Element element = unpack(at, paired_);
    old.push_back({sort_key(order_, element), element});
  }
  if (order_ == Order::Hashed) std::ranges::sort(old, std::less());

  std::pmr::vector<Item> items(&scratch);
  items.reserve(old.size() + added.size());
  auto next_old = old.begin();
  std::size_t fresh = 0;
  for (const Item& item : added) {
    while (next_old != old.end() && !(item < *next_old)) items.push_back(*next_old++);
    if (items.empty() || items.back() < item) items.push_back(added[fresh++] = item);
  }
  items.insert(items.end(), next_old, old.end());
  spread(place, items, leaves_for(items));
  return added.first(fresh);
}

// One if they fit, or else enough to be about as full as leaves that have grown by splitting.
std::size_t Editor::leaves_for(std::span<const Item> items) const {
  std::size_t bytes = 0;
  for (const Item& item : items) bytes += std::min(packed_size(item.element, paired_), kLeafBytes);
  if (items.size() <= most_elements() && bytes <= kLeafBytes) return 1;
  return std::max(items.size() / (most_elements() * 3 / 4), bytes / (kLeafBytes * 3 / 4)) + 1;
}

// Replaces the leaf with so many, or with more if that leaves a large element alone.
void Editor::spread(Place place, std::span<const Item> items, std::size_t leaves) {
  Leaf& old = place.leaf();
  for (std::span<const Item> rest = items; !rest.empty();) {
    std::size_t count = 1;
    for (std::size_t size = packed_size(rest[0].element, paired_); count < rest.size(); ++count) {
      size += packed_size(rest[count].element, paired_);
      const bool may_part = order_ != Order::Hashed || rest[count].key != rest[count - 1].key;
      if (may_part && (size > kLeafBytes || leaves * count >= items.size())) break;
    }
    Leaf& leaf = leaf_of(rest.first(count));
    if (rest.size() == items.size()) {
      replace_leaf(place, leaf, count);
    } else {
      place = add_leaf_after(place, rest[0].key, leaf, count);
    }
    rest = rest.subspan(count);
  }
  forest_.retire(tree_, old);
}

Leaf& Editor::leaf_of(std::span<const Item> items) {
  std::size_t size = 0;
  for (const Item& item : items) size += packed_size(item.element, paired_);
  Leaf& leaf = forest_.new_leaf(tree_, size);
  char* at = leaf.bytes();
  for (const Item& item : items) at = pack(at, item.element, paired_);
  return leaf;
}

// A leaf under a quarter full joins a neighbour, if together they are under three quarters.
void Editor::merge_leaves(Place place) {
  if (place.count() > most_elements() / 4 || place.leaf().size > kLeafBytes / 4) return;
  Node& node = *place.node;
  for (unsigned right = std::max(place.index, 1U); right <= place.index + 1 && right < node.size; ++right) {
    const Place first{&node, right - 1};
    const Place second{&node, right};
    const std::size_t count = first.count() + second.count();
    if (count > most_elements() * 3 / 4) continue;
    const std::size_t size = std::size_t{first.leaf().size} + second.leaf().size;
    if (size > kLeafBytes * 3 / 4) continue;
    Leaf& both = forest_.new_leaf(tree_, size);
    put_bytes(put_bytes(both.bytes(), first.run().bytes), second.run().bytes);
    // One at a time, since retiring the first may move the second.
    Leaf& old_first = first.leaf();
    replace_leaf(first, both, count);
    forest_.retire(tree_, old_first);
    Leaf& old_second = second.leaf();
    add_count(second, -static_cast<std::ptrdiff_t>(second.count()));
    remove_child(second);
    return forest_.retire(tree_, old_second);
  }
}

// Nodes

void Editor::add_count(Place place, std::ptrdiff_t growth) {
  if (growth == 0) return;
  for (;; place = place_of(*place.node)) {
    forest_.set(*place.node, place.node->counts[place.index], place.count() + growth);
    if (place.node->parent == nullptr) return;
  }
}

void Editor::replace_leaf(Place place, Leaf& leaf, std::size_t count) {
  forest_.set(*place.node, place.node->children[place.index], &leaf);
  forest_.set_parent(leaf, *place.node);
  add_count(place, static_cast<std::ptrdiff_t>(count - place.count()));
}

Place Editor::add_leaf_after(Place place, std::uint64_t bound, Leaf& leaf, std::size_t count) {
  if (place.node->size == Node::kWidth) {
    Leaf& before = place.leaf();
    split(*place.node);
    place = {before.parent, before.parent->index_of(&before)};
  }
  ++place.index;
  insert_child(place, bound, &leaf, 0);
  add_count(place, static_cast<std::ptrdiff_t>(count));
  return place;
}

// The node must have room. Counts further up are the caller's business.
void Editor::insert_child(Place place, std::uint64_t bound, void* child, std::size_t count) {
  Node& node = *place.node;
  forest_.open(node);
  const auto insert = [&](auto& column, auto value) {
    std::shift_right(column.begin() + place.index, column.begin() + node.size + 1, 1);
    column[place.index] = value;
  };
  insert(node.bounds, bound);
  insert(node.children, child);
  insert(node.counts, count);
  ++node.size;
  if (node.holds_leaves) return forest_.set_parent(place.leaf(), node);
  forest_.set(node.node(place.index), node.node(place.index).parent, &node);
}

// Appends the children from `first` on to another node, and returns how many elements they hold.
std::size_t Editor::move_children(Node& from, unsigned first, Node& to) {
  for (unsigned i = first; i < from.size; ++i) {
    insert_child({&to, to.size}, from.bounds[i], from.children[i], from.counts[i]);
  }
  const std::size_t moved =
      std::accumulate(&from.counts[first], from.counts.begin() + from.size, std::size_t{0});
  forest_.open(from);
  from.size = first;
  return moved;
}

void Editor::split(Node& node) {
  if (node.parent == nullptr) {
    Node& root = forest_.new_node(tree_);
    insert_child({&root, 0}, 0, &node,
                 std::accumulate(node.counts.begin(), node.counts.end(), std::size_t{0}));
    forest_.set(tree_.root(order_), &root);
  } else if (node.parent->size == Node::kWidth) {
    split(*node.parent);
  }
  Node& right = forest_.new_node(tree_);
  right.holds_leaves = node.holds_leaves;
  const std::size_t moved = move_children(node, Node::kWidth / 2, right);
  const auto [parent, index] = place_of(node);
  insert_child({parent, index + 1}, right.bounds[0], &right, moved);
  parent->counts[index] -= moved;
}

// The child must hold no elements any more.
void Editor::remove_child(Place place) {
  Node& node = *place.node;
  forest_.open(node);
  const auto remove = [&](auto& column) {
    std::shift_left(column.begin() + place.index, column.begin() + node.size, 1);
  };
  remove(node.bounds);
  remove(node.children);
  remove(node.counts);
  --node.size;
  if (node.parent != nullptr) return merge_nodes(node);
  for (Node* root = &node; root->size == 1 && !root->holds_leaves; root = tree_.root(order_)) {
    forest_.set(root->node(0), root->node(0).parent, nullptr);
    forest_.set(tree_.root(order_), &root->node(0));
    forest_.retire(tree_, *root);
  }
}

// By the same rule as leaves.
void Editor::merge_nodes(Node& node) {
  if (node.size > Node::kWidth / 4) return;
  const auto [parent, index] = place_of(node);
  if (node.size == 0) {
    forest_.retire(tree_, node);
    return remove_child({parent, index});
  }
  for (unsigned right = std::max(index, 1U); right <= index + 1 && right < parent->size; ++right) {
    Node& first = parent->node(right - 1);
    Node& second = parent->node(right);
    if (first.size + second.size > Node::kWidth * 3 / 4) continue;
    forest_.set(second, second.bounds[0], parent->bounds[right]);
    forest_.open(*parent);
    parent->counts[right - 1] += move_children(second, 0, first);
    forest_.retire(tree_, second);
    return remove_child({parent, right});
  }
}

}  // namespace miftah
