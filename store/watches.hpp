#pragma once

#include <unordered_map>
#include <utility>

#include "store/memory/memory.hpp"

namespace miftah {

// Counts the changes to keys that are being watched. Keys are told apart by their 64-bit hash: a
// collision could only make a transaction retry.
class Watches {
 public:
  using Id = std::uint64_t;

  explicit Watches(Memory& memory) : entries_(&memory) {}

  // Returns the count of changes so far. Throws NoRoom.
  std::uint64_t add(Id id) {
    Entry& entry = entries_[id];
    ++entry.watchers;
    return entry.changes;
  }
  void remove(Id id) {
    if (--entries_[id].watchers == 0) entries_.erase(id);
    if (entries_.empty() && entries_.bucket_count() > kKiB)
      decltype(entries_)(entries_.get_allocator()).swap(entries_);
  }
  std::uint64_t changes(Id id) const { return entries_.at(id).changes; }

  // A tentative change counts only if settle() then says that it was kept.
  void note_change(const Key& key, bool tentative) {
    if (entries_.empty()) return;
    const auto found = entries_.find(key.id());
    if (found == entries_.end()) return;
    Entry& entry = found->second;
    if (!std::exchange(entry.pending, true)) entry.next_pending = std::exchange(pending_, &entry);
    if (!tentative) settle(true);
  }
  void settle(bool kept) {
    for (; pending_ != nullptr; pending_ = pending_->next_pending) {
      pending_->changes += kept ? 1 : 0;
      pending_->pending = false;
    }
  }

 private:
  struct Entry {
    std::uint64_t changes = 0;
    Entry* next_pending = nullptr;
    std::uint32_t watchers = 0;
    bool pending = false;
  };
  std::pmr::unordered_map<Id, Entry> entries_;
  Entry* pending_ = nullptr;
};

}  // namespace miftah
