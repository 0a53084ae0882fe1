#pragma once

#include <span>

#include "store/change.hpp"
#include "store/collections/forest.hpp"
#include "store/eviction/hand.hpp"
#include "store/watches.hpp"

namespace miftah {

class Backlog;
class Journal;

// How many keys make a batch for Store::visit_ahead().
constexpr std::size_t kLookahead = 64;

// Thrown in place of letting the keys grow past their ceiling.
struct StoreFull : NoRoom {
  using NoRoom::NoRoom;
};

// All the keys. Every change passes through here, and on to the journal, the watchers and the listener.
//
// Any lookup may expire a key, and freeing one record moves another. So a Record dies at the next
// non-const call, and bytes passed in must not point into the store.
class Store {
 public:
  struct Counters {
    std::uint64_t expired = 0;
    std::uint64_t evicted = 0;
    std::uint64_t changes = 0;     // while this stands still, no record moves
    std::uint64_t long_steps = 0;  // changes whose cost grows with the data, after which time may be up
  };

  // Hears of each change once, after the journal. It must not use the store meanwhile.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void note_change(const Key& key, const Change& change) = 0;
    virtual void note_flush(Db db) = 0;
    virtual void end_attempt(bool kept) = 0;
  };

  explicit Store(Memory& memory) : memory_(memory), undo_(memory), forest_(memory, undo_), watches_(memory) {}

  void record_to(Journal* journal) { journal_ = journal; }
  void feed(Backlog* backlog) { backlog_ = backlog; }
  Backlog* backlog() const { return backlog_; }
  void tell(Listener* listener) { listener_ = listener; }
  // Eviction needs to know which keys are in use, which costs a little on each hit.
  void set_when_full(WhenFull when_full) { when_full_ = when_full; }
  WhenFull when_full() const { return when_full_; }
  void set_time(Millis now) { now_ = now; }
  Millis now() const { return now_; }

  // Reading

  // Calls visit(index) for each key in turn, until it returns false. A lookup misses the cache twice, so
  // buckets are prefetched two groups of keys ahead, and records one.
  template <typename Visit>
  void visit_ahead(std::span<const Key> keys, Visit visit) const {
    const auto group = [&](std::size_t first) {
      return keys.subspan(first, std::min(kPrefetchGroup, keys.size() - first));
    };
    prefetch_buckets(group(0));
    if (kPrefetchGroup < keys.size()) prefetch_buckets(group(kPrefetchGroup));
    prefetch_records(group(0));
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (i % kPrefetchGroup == 0) {
        if (i + kPrefetchGroup < keys.size()) prefetch_records(group(i + kPrefetchGroup));
        if (i + 2 * kPrefetchGroup < keys.size()) prefetch_buckets(group(i + 2 * kPrefetchGroup));
      }
      if (!visit(i)) return;
    }
  }

  Record find(const Key& key);
  // Finds even a key that is due, and changes nothing.
  Record peek(const Key& key) const { return record_at(key.db, slot_of(key)); }
  // What a key takes and how much it is in use, from 0 to 3. Asking is no use of it.
  struct Footprint {
    std::size_t bytes;
    unsigned heat;
  };
  std::optional<Footprint> footprint(const Key& key) const;
  // Appends about `wanted` keys, due ones included, and returns the next cursor.
  Cursor walk(Db db, Cursor cursor, std::size_t wanted, Entries& found) const;

  // Writing. Each of these happens whole, or throws NoRoom having changed nothing.

  void set(const Key& key, std::string_view value, Millis deadline);
  void set_zeros(const Key& key, std::size_t size, Millis deadline);
  // These three do nothing to an absent key. A patch past the end pads the value with zeros.
  void patch(const Key& key, std::size_t offset, std::string_view bytes);
  void set_deadline(const Key& key, Millis deadline);
  // These two replace `to`, which may lie in another database, and keep the deadline.
  void rename(const Key& from, const Key& to);
  void copy(const Key& from, const Key& to);
  bool erase(const Key& key);
  // Returns at once; free_some_flushed() returns the memory.
  void flush(Db db);

  // Not within an attempt.
  void set_note(Note which, std::string_view text);
  const std::string& note(Note which) const { return notes_[std::to_underlying(which)]; }
  void note_inexact_offset();
  std::int64_t clock_offset() const { return std::strtoll(note(Note::ClockOffset).c_str(), nullptr, 10); }

  // A frozen store neither expires nor evicts, and hides the keys that are due.
  void freeze(bool frozen) { is_frozen_ = frozen; }
  // False while it is frozen, or the journal is failing.
  bool accepts_writes() const;
  // Writes that would take the keys past this throw StoreFull.
  void set_ceiling(std::size_t bytes) { ceiling_ = bytes; }
  // While one lasts, a value that fills its blob is stored where it lies, not copied.
  class Offer {
   public:
    Offer(Store& store, const Blob* blob) : store_(store), before_(std::exchange(store.offered_, blob)) {}
    Offer(const Offer&) = delete;
    Offer& operator=(const Offer&) = delete;
    ~Offer() { store_.offered_ = before_; }

   private:
    Store& store_;
    const Blob* before_;
  };

  // Several writes as one. Nobody hears of them before keep(), and undo() cannot fail.

  void begin();
  // Throws StoreFull, with the writes still to be undone, if together they pass the ceiling.
  void keep();
  void undo();
  bool has_begun() const { return undo_.active; }
  // Does `work` as part of the present attempt, or else as one of its own.
  template <typename Work>
  void as_one(Work work) {
    if (has_begun()) return work();
    begin();
    try {
      work();
      keep();
    } catch (...) {
      undo();
      throw;
    }
  }
  std::size_t growth() const { return has_begun() ? std::max<std::ptrdiff_t>(undo_.growth, 0) : 0; }

  // For store/collections, which announces its own changes

  void set_small(const Key& key, Type type, std::string_view value, Millis deadline);
  void write_unannounced(const Key& key, std::string_view value, Millis deadline, Form form);
  Record splice_unannounced(const Key& key, std::size_t offset, std::size_t removed, std::size_t added);
  Tree& plant_unannounced(const Key& key, Type type, Millis deadline);
  void announce(const Key& key, const Change& change);
  // None if its database was flushed.
  Record record_of(const Tree& tree) const;
  Forest& forest() { return forest_; }

  // Bounded steps between commands (upkeep.cpp)

  struct Swept {
    std::size_t looked_at = 0;
    bool productive = false;  // much of that was due
    bool round_ended = false;
  };
  // No key is due until after this.
  Millis earliest_deadline() const;
  Swept sweep();
  // These two return false if nothing was left.
  bool evict_one(std::span<const std::uint64_t> spared_ids = {});
  bool free_some_flushed();  // deleted trees too
  bool has_flushed() const { return !flushed_.empty() || forest_.has_dead(); }
  // Makes one more page huge. In a virtual machine this can take milliseconds.
  bool promotable() const;
  void promote();

  // Facts

  std::size_t size(Db db) const { return databases_[db] ? databases_[db]->index().size() : 0; }
  std::size_t size() const;
  std::size_t timed_keys(Db db) const { return databases_[db] ? databases_[db]->timed_keys() : 0; }
  std::uint64_t flushes(Db db) const { return flushes_[db]; }
  std::size_t record_bytes() const;
  const Counters& counters() const { return counters_; }
  Memory& memory() const { return memory_; }
  Watches& watches() { return watches_; }

 private:
  static constexpr std::size_t kPrefetchGroup = 8;

  struct Flushed {
    Db db;
    std::unique_ptr<Database> database;
  };
  // What begin() saw.
  struct Before {
    std::size_t stored = 0;
    std::size_t flushed = 0;
    std::uint64_t expired = 0;
  };

  [[gnu::noinline]] void prefetch_buckets(std::span<const Key> keys) const;
  [[gnu::noinline]] void prefetch_records(std::span<const Key> keys) const;
  Slot slot_of(const Key& key) const { return databases_[key.db] ? databases_[key.db]->find(key) : Slot(); }
  Record record_at(Db db, Slot slot) const { return slot ? databases_[db]->record(slot.ref()) : Record(); }
  // The one lookup, and so the one place that enforces deadlines.
  Slot locate(const Key& key, bool to_read = false);
  Database& to_change(Db db);
  Database& admit(const Key& key, Slot slot, std::size_t value_size, Millis deadline);
  Slice slice_of(std::string_view value);
  Slice patchable(Database& database, Ref ref, std::size_t offset, std::size_t length);
  [[gnu::noinline]] void remove(const Key& key, Slot slot, Change::Cause cause);
  std::size_t tree_bytes(Db db) const;
  void record(const Change& change);
  void share(const Key& from, const Key& to);
  void end(bool kept);

  Memory& memory_;
  Journal* journal_ = nullptr;
  Backlog* backlog_ = nullptr;
  bool is_frozen_ = false;
  Listener* listener_ = nullptr;
  Millis now_ = 0;
  WhenFull when_full_ = WhenFull::Refuse;
  std::size_t ceiling_ = SIZE_MAX;
  const Blob* offered_ = nullptr;
  Undo undo_;
  Forest forest_;
  Before before_;
  std::vector<Database*> changed_;  // since begin()
  Watches watches_;
  Databases databases_;
  std::array<std::uint64_t, kDatabases> flushes_{};
  std::vector<Flushed> flushed_;
  std::array<std::string, kNotes> notes_;
  Counters counters_;
  Hand hand_;
  Db sweep_db_ = 0;
};

}  // namespace miftah
