#pragma once

#include "store/index.hpp"
#include "store/loans.hpp"

namespace miftah {

// One keyspace: records, and the index over them. It stores deadlines but does not enforce them.
// Freeing a record moves another, so every Record dies at the next write() or erase().
class Database {
 public:
  enum class OldValue { Discard, Keep };

  Database(Memory& memory, Loans& loans)
      : memory_(memory), loans_(loans), heap_(memory), index_(memory, heap_) {}

  Slot find(const Key& key) const {
    return index_.find(key.hash, [&](Ref ref) { return same_bytes(record(ref).key(), key.bytes); });
  }
  Record record(Ref ref) const { return Record(heap_.at(ref)); }

  // Gives the key, found at `slot` or absent, a value of this size for the caller to fill.
  Record write(const Key& key, Slot slot, std::size_t value_size, Millis deadline, OldValue old_value);
  void erase(Hash hash, Slot slot);

  Index& index() { return index_; }
  const Index& index() const { return index_; }
  Heap& heap() { return heap_; }
  const Heap& heap() const { return heap_; }
  std::size_t timed_keys() const { return timed_keys_; }

 private:
  [[gnu::noinline]] Ref create(const Key& key, std::size_t value_size, Millis deadline);
  [[gnu::noinline]] void release(Ref ref);

  Memory& memory_;
  Loans& loans_;
  Heap heap_;
  Index index_;
  std::size_t timed_keys_ = 0;
};

}  // namespace miftah
