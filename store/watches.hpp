#pragma once

#include <cstdint>
#include <unordered_map>

#include "store/key.hpp"

namespace miftah {

// Counts the changes to keys that some client is watching. Keys are told apart by their 64-bit hash: a
// collision could only make a transaction retry.
class Watches {
 public:
  using Id = std::uint64_t;

  // Returns the count of changes so far.
  std::uint64_t add(Id id) {
    Entry& entry = entries_[id];
    ++entry.watchers;
    return entry.changes;
  }
  void remove(Id id) {
    if (--entries_[id].watchers == 0) entries_.erase(id);
  }
  std::uint64_t changes(Id id) const { return entries_.at(id).changes; }

  void note_change(const Key& key) {
    if (entries_.empty()) return;
    if (const auto found = entries_.find(key.id()); found != entries_.end()) ++found->second.changes;
  }

 private:
  struct Entry {
    std::size_t watchers = 0;
    std::uint64_t changes = 0;
  };
  std::unordered_map<Id, Entry> entries_;
};

}  // namespace miftah
