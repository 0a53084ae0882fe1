#pragma once

#include "store/index/index.hpp"
#include "store/undo.hpp"

namespace miftah {

// One keyspace: records, and the index over them. It stores deadlines but does not enforce them.
// Freeing a record moves another, so every Record dies at the next write() or erase().
//
// Each change either happens or throws NoRoom. Between begin() and keep() or undo(), no older record is freed
// or moved: it is only unlinked, and so can be linked again without allocating.
class Database {
 public:
  enum class OldValue { Discard, Keep };

  Database(Memory& memory, Undo& undo)
      : undo_(undo), heap_(memory), index_(memory, heap_), unlinked_(&memory) {}

  // What such a record counts for against the ceiling.
  static std::size_t cost(std::size_t key_size, std::size_t value_size, Millis deadline) {
    return Heap::slot_size_for(Record::size_for(key_size, value_size, deadline)) +
           (value_size < kBlobBytes ? 0 : value_size);
  }
  std::size_t cost(Ref ref) const {
    return heap_.slot_size(ref) + (record(ref).has_blob() ? record(ref).value().size() : 0);
  }

  Slot find(const Key& key) const {
    return index_.find(key.hash, [&](Ref ref) { return same_bytes(record(ref).key(), key.bytes); });
  }
  Record record(Ref ref) const { return Record(heap_.at(ref)); }

  // Gives the key, found at `slot` or absent, a value below kBlobBytes for the caller to fill.
  Record write(const Key& key, Slot slot, std::size_t value_size, Millis deadline, OldValue old_value,
               Form form = {});
  void write(const Key& key, Slot slot, const Slice& value, Millis deadline);
  void write(const Key& key, Slot slot, Tree& tree, Millis deadline);
  // Puts room for `added` bytes in place of `removed` at `offset` of a small collection. The caller may
  // fill that room, and change the value's first byte. Call it only after begin().
  Record splice(const Key& key, Slot slot, std::size_t offset, std::size_t removed, std::size_t added);
  void erase(Hash hash, Slot slot);

  void begin();
  bool has_begun() const { return before_.has_value(); }
  bool is_fresh(Ref ref) const { return heap_.is_fresh(ref); }
  void keep();
  void undo();

  // Frees about `bytes` of a database that is no longer used. True once nothing is left.
  bool dismantle(std::size_t bytes);

  Index& index() { return index_; }
  const Index& index() const { return index_; }
  Heap& heap() { return heap_; }
  std::size_t bytes() const { return totals_.bytes; }
  std::size_t timed_keys() const { return totals_.timed_keys; }

 private:
  struct Totals {
    std::size_t bytes = 0;
    std::size_t timed_keys = 0;
  };

  bool must_outlive(Ref ref) const { return before_ && !heap_.is_fresh(ref); }
  bool may_overwrite(Ref ref);
  void count_deadline(Hash hash, Millis deadline);
  Ref create(const Key& key, Slot slot, std::size_t value_size, Millis deadline, Form form);
  bool suits(Ref ref, std::size_t value_size, Millis deadline) const;
  void count(Ref ref, int sign);
  Record link(Hash hash, Slot slot, Ref ref);
  void prepare_to_retire();
  void retire(Ref ref);
  void release(Ref ref);
  Slot slot_of(Ref ref, Hash hash) const;
  void end();

  Undo& undo_;
  Heap heap_;
  Index index_;
  Totals totals_;
  std::optional<Totals> before_;
  std::pmr::vector<Ref> unlinked_;
};

}  // namespace miftah
