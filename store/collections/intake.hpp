#pragma once

#include <string>

#include "store/collections/collection.hpp"

namespace miftah {

// The copy of a hash, a set or a sorted set comes in the order of another process's hashes, so each element
// would land in a different leaf. This gathers its fragments while memory is spare, and sorts them in at
// once. Nothing reads a collection until its copy is closed, so they can wait.
class Intake {
 public:
  explicit Intake(Store& store) : store_(store), elements_(store.memory()), edits_(store.memory()) {}

  bool holds_any() const { return !elements_.empty() || !edits_.empty(); }

  // These two may throw NoRoom, and can then be called again.

  // Before any change: applies what is held, if the change could concern it or take its room.
  void make_way_for(const Change& change, const Key& key);
  // For a change to a collection. If false, nothing is held for its key either.
  bool try_hold(const Change& change, const Key& key);

 private:
  bool holds(const Key& key) const { return holds_any() && key.db == db_ && key.bytes == key_; }
  bool has_room_after(const Change& change) const;
  bool is_partial(const Key& key, Type type) const;
  void apply_held();
  void add_elements(Collection& collection, Tree& tree);
  void make_edits(Collection& collection);

  Store& store_;
  Db db_ = 0;
  std::string key_;
  Type type_ = Type::String;
  Buffer elements_;
  std::size_t count_ = 0;
  Buffer edits_;  // what clients did meanwhile, which must follow the elements: | kind | field | value |
};

}  // namespace miftah
