#include "store/collections/transfer.hpp"

#include "store/collections/search.hpp"
#include "store/collections/small.hpp"

namespace miftah {
namespace {

using Kind = Change::Kind;
using Side = Collection::Side;

bool is_sound_small(std::string_view value, Type type) {
  if (value.empty()) return false;
  const Run run = run_of_small(value);
  return run.count <= kRunElements && run.bytes.size() <= most_small_bytes(type) &&
         count_elements(run.bytes, type) == run.count;
}

Node& clone(const Node& from, Tree& tree, Forest& forest) {
  Node& node = forest.new_node(tree);
  node.holds_leaves = from.holds_leaves;
  node.bounds = from.bounds;
  node.counts = from.counts;
  for (; node.size < from.size; ++node.size) {
    if (from.holds_leaves) {
      Leaf& original = from.leaf(node.size);
      Leaf& leaf = forest.new_leaf(tree, original.size);
      put_bytes(leaf.bytes(), {original.bytes(), original.size});
      leaf.parent = &node;
      node.children[node.size] = &leaf;
    } else {
      Node& child = clone(from.node(node.size), tree, forest);
      child.parent = &node;
      node.children[node.size] = &child;
    }
  }
  return node;
}

// What lies beyond the head that has been copied so far is left to the copy.
bool apply_to_list(const Change& change, Collection& list) {
  const std::size_t size = list.size();
  if (change.kind == Kind::Insert && change.number <= size) list.insert(change.number, change.field);
  if (change.kind == Kind::Replace && change.number < size) list.replace(change.number, change.field);
  if (change.kind == Kind::Erase && change.number < size) {
    list.erase(change.number, std::min(change.count, size - change.number));
  }
  return change.kind == Kind::Insert || change.kind == Kind::Replace || change.kind == Kind::Erase;
}

bool apply_by_field(const Change& change, Collection& collection) {
  switch (change.kind) {
    case Kind::Put: collection.put({change.field, has_values(change.type) ? change.bytes : ""}); return true;
    case Kind::Remove: collection.remove(change.field); return true;
    case Kind::EraseFields: {
      if (change.type != Type::Stream) return false;
      const std::size_t first = collection.rank_of(change.field, Side::Before);
      collection.erase(first, std::max(first, collection.rank_of(change.bytes, Side::After)) - first);
      return true;
    }
    default: return false;
  }
}

}  // namespace

TreeWalk::TreeWalk(Store& store) : store_(store), walker_{.tree = store.forest().newest()} {
  store.forest().add(walker_);
}

std::size_t TreeWalk::step(const std::function<void(const Change&)>& pass_on) {
  Tree& tree = *walker_.tree;
  const Record record = store_.record_of(tree);
  if (!record) {  // its database was flushed
    walker_ = {.tree = tree.older};
    return kKiB;
  }
  Change change{.kind = Kind::Open, .db = tree.owner.db, .type = tree.type, .key = record.key()};
  if (!std::exchange(walker_.has_begun, true)) {
    change.deadline = record.deadline();
    pass_on(change);
    change.deadline = kNever;
    last_field_.reset();
  }

  const Collection collection(store_, Key(change.db, change.key, tree.owner.hash), tree.type, record);
  bool is_last = false;
  if (field_order(tree.type) == Order::Hashed) {
    change.bytes = collection.next_run(walker_.cursor).bytes;
    is_last = walker_.cursor == 0;
  } else {
    const std::size_t rank = last_field_ ? collection.rank_of(*last_field_, Side::After) : walker_.cursor;
    const Spot spot = collection.seek(rank);
    change.bytes = spot.place.run().bytes.substr(spot.offset);
    walker_.cursor = rank + spot.place.count() - spot.rank;
    is_last = walker_.cursor == tree.size;
    if (tree.type == Type::Stream && !is_last) last_field_ = collection.at(walker_.cursor - 1).field;
  }
  change.kind = Kind::Fragment;
  pass_on(change);
  if (is_last) {
    pass_on({.kind = Kind::Close, .db = change.db, .type = change.type, .key = change.key});
    walker_ = {.tree = tree.older};
  }
  return change.bytes.size() + sizeof(Leaf);
}

bool apply_to_collection(const Change& change, const Key& key, Store& store) {
  if (change.type == Type::String) return false;
  if (change.kind == Kind::Whole) {
    if (!is_sound_small(change.bytes, change.type)) return false;
    store.set_small(key, change.type, change.bytes, change.deadline);
    return true;
  }
  const Record record = store.find(key);
  const bool is_partial = record && record.has_tree() && record.tree().is_partial;
  if (change.kind == Kind::Open) {
    // A key that is here already came from the log before the copy, and is whole.
    if (!record || is_partial) {
      store.as_one([&] { store.plant_unannounced(key, change.type, change.deadline).is_partial = true; });
    }
    return true;
  }
  if (!record || record.type() != change.type) return true;

  Collection collection(store, key, change.type, record);
  collection.keep_when_empty();
  if (change.kind == Kind::Close) {
    if (is_partial) record.tree().is_partial = false;
    return true;
  }
  if (change.kind == Kind::Fragment || change.kind == Kind::Extend) {
    const std::optional<std::size_t> count = count_elements(change.bytes, change.type);
    if (!count) return false;
    if (is_partial || change.kind == Kind::Extend)
      store.as_one([&] { collection.add_run({change.bytes, *count}); });
    return true;
  }
  return change.type == Type::List ? apply_to_list(change, collection) : apply_by_field(change, collection);
}

std::size_t drop_partial_collections(Store& store) {
  std::size_t dropped = 0;
  for (Tree* next = store.forest().newest(); next != nullptr;) {
    const Tree& tree = *std::exchange(next, next->older);
    const Record record = tree.is_partial ? store.record_of(tree) : Record();
    if (record) dropped += store.erase(Key(tree.owner.db, std::string(record.key()))) ? 1 : 0;
  }
  return dropped;
}

void copy_tree(Tree& from, const Key& key, Millis deadline, Store& store) {
  Tree& to = store.plant_unannounced(key, from.type, deadline);
  Forest& forest = store.forest();
  for (Node* root : to.roots) {
    if (root == nullptr) continue;
    forest.retire(to, root->leaf(0));
    forest.retire(to, *root);
  }
  for (std::size_t i = 0; i < to.roots.size(); ++i) {
    if (from.roots[i] != nullptr) to.roots[i] = &clone(*from.roots[i], to, forest);
  }
  to.size = from.size;

  Change change{.kind = Kind::Whole,
                .db = key.db,
                .type = to.type,
                .key = key.bytes,
                .bytes = kEmptySmall,
                .deadline = deadline};
  store.announce(key, change);
  change.kind = Kind::Extend;
  change.deadline = kNever;
  for (std::size_t rank = 0; rank < to.size;) {
    std::size_t within = rank;
    const Run run = descend(*to.root(rank_order(to.type)), within).run();
    change.bytes = run.bytes;
    store.announce(key, change);
    rank += run.count;
  }
}

}  // namespace miftah
