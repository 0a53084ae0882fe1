#pragma once

// Large collections as changes, and changes as collections: the two ends of a copy.

#include "store/collections/collection.hpp"

namespace miftah {

// Describes every large collection in steps, while they change. Those that are made later are left out.
class TreeWalk {
 public:
  explicit TreeWalk(Store& store);
  TreeWalk(const TreeWalk&) = delete;
  TreeWalk& operator=(const TreeWalk&) = delete;
  ~TreeWalk() { store_.forest().remove(walker_); }

  bool done() const { return walker_.tree == nullptr; }
  // Passes on one leaf, and returns about how many bytes that was.
  std::size_t step(const std::function<void(const Change&)>& pass_on);

 private:
  Store& store_;
  Forest::Walker walker_;
  std::optional<std::string> last_field_;  // of a stream
};

// Makes a change to a collection again, whole or not at all. One that does not fit the key is ignored: the
// key's copy is still to come. False if the change is malformed.
[[nodiscard]] bool apply_to_collection(const Change& change, const Key& key, Store& store);

// Drops the collections whose copy has not ended, and returns their count.
std::size_t drop_partial_collections(Store& store);

// Gives the key a copy of the tree. Call it within an attempt.
void copy_tree(Tree& from, const Key& key, Millis deadline, Store& store);

}  // namespace miftah
