#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "store/change.hpp"
#include "store/database.hpp"
#include "store/watches.hpp"

namespace miftah {

class Journal;

// How many keys make a batch for Store::visit_ahead().
constexpr std::size_t kLookahead = 64;

// The memory that one or more writes need.
struct Demand {
  Demand& operator+=(const Demand& other) {
    growth += other.growth;
    record = std::max(record, other.record);
    copy = std::max(copy, other.copy);
    return *this;
  }

  std::size_t growth = 0;
  std::size_t record = 0;  // the largest that is written
  std::size_t copy = 0;    // for a moment, while an old value and a new one both exist
  bool upkeep =
      false;  // deadlines and renames may overdraw a little, so a full store can be told what to drop
};

// All the keys. Every change passes through here, and on to the journal and the watchers.
//
// Any lookup may expire a key, and freeing one record moves another. So a Record dies at the next
// non-const call, and bytes passed in must not point into the store.
class Store {
 public:
  enum class WhenFull { Refuse, Evict };
  struct Counters {
    std::uint64_t expired = 0;
    std::uint64_t evicted = 0;
  };

  explicit Store(Memory& memory, WhenFull when_full = WhenFull::Refuse)
      : memory_(memory), when_full_(when_full), loans_(memory) {}

  void record_to(Journal* journal) { journal_ = journal; }
  void set_time(Millis now) { now_ = now; }
  Millis now() const { return now_; }

  // Reading (store.cpp)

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

  void prefetch_keys(std::span<const Key> keys) const {
    visit_ahead(keys, [](std::size_t /*index*/) { return true; });
  }

  Record find(const Key& key);
  // Appends about `wanted` keys, due ones included, and returns the next cursor.
  Cursor walk(Db db, Cursor cursor, std::size_t wanted, std::vector<Seen>& seen) const;

  // Writing (store.cpp). These cannot fail: ask admit() first.

  void set(const Key& key, std::string_view value, Millis deadline);
  void set_zeros(const Key& key, std::size_t size, Millis deadline);
  // These three do nothing to an absent key. A patch past the end pads the value with zeros.
  void patch(const Key& key, std::size_t offset, std::string_view bytes);
  void set_deadline(const Key& key, Millis deadline);
  void rename(const Key& from, const Key& to);
  bool erase(const Key& key);
  // Returns at once; free_some_flushed() returns the memory.
  void flush(Db db);

  // Staying within the limit (room.cpp)

  // False while the journal is failing.
  bool accepts_writes() const;
  static Demand worst_case(std::size_t key_size, std::size_t value_size);
  // What the key holds now counts towards it, so a full store still takes a value that is no larger.
  [[gnu::noinline]] Demand demand(const Key& key, std::size_t value_size, Millis deadline) const;
  // Whether it fits as things stand.
  bool has_room(const Demand& demand, Db db) const;
  // Makes room, if it can, without evicting `key`. Any Record dies.
  [[nodiscard]] bool admit(const Demand& demand, const Key& key);
  // Makes `bytes` fit under the limit for a client that already holds `held`.
  [[nodiscard]] bool make_fit(std::size_t bytes, std::size_t held, Need need, const Key* spared = nullptr);
  // Frees part of the reserve for work that cannot ask as it goes. Any Record dies.
  void make_working_room(std::size_t bytes);
  bool could_hold(std::size_t record_bytes) const;
  bool is_too_full_for(const Demand& demand) const;
  // Brings the reserve up to date, once the largest record may be gone.
  void find_largest();

  // Bounded steps of background work (upkeep.cpp)

  struct Swept {
    bool productive = false;  // much of what it looked at was due
    bool round_ended = false;
  };
  // No key is due until after this.
  Millis earliest_deadline() const;
  Swept sweep();
  bool has_flushed() const { return !flushed_.empty(); }
  // False if no flushed database was left.
  bool free_some_flushed();
  // Makes one more page huge. In a virtual machine this can take milliseconds.
  bool promotable() const;
  void promote();

  // Facts

  std::size_t size(Db db) const { return databases_[db] ? databases_[db]->index().size() : 0; }
  std::size_t size() const;
  std::size_t timed_keys(Db db) const { return databases_[db] ? databases_[db]->timed_keys() : 0; }
  std::uint64_t flushes(Db db) const { return flushes_[db]; }
  std::size_t record_bytes() const;
  bool evicts() const { return when_full_ == WhenFull::Evict; }
  const Counters& counters() const { return counters_; }
  Memory& memory() { return memory_; }
  Loans& loans() { return loans_; }
  Watches& watches() { return watches_; }

 private:
  static constexpr std::size_t kPrefetchGroup = 8;

  [[gnu::noinline]] void prefetch_buckets(std::span<const Key> keys) const;
  [[gnu::noinline]] void prefetch_records(std::span<const Key> keys) const;
  // The one lookup, and so the one place that enforces deadlines.
  Slot locate(const Key& key);
  Record write(const Key& key, std::size_t value_size, Millis deadline);
  [[gnu::noinline]] void remove(const Key& key, Slot slot);
  void announce(const Key& key, const Change& change);

  bool reply_may_overdraw(std::size_t bytes) const;
  bool take_from_others(std::size_t bytes, std::size_t held, Need need, const Key* spared);
  bool evict_until_fits(std::size_t bytes, const Key* spared);
  bool evict_one(const Key* spared);

  Memory& memory_;
  WhenFull when_full_;
  Journal* journal_ = nullptr;
  Millis now_ = 0;
  Loans loans_;
  Watches watches_;
  std::array<std::unique_ptr<Database>, kDatabases> databases_;  // null until first written
  std::array<std::uint64_t, kDatabases> flushes_{};
  std::vector<std::unique_ptr<Database>> flushed_;
  Counters counters_;
  Db hand_db_ = 0;
  Index::Hand hand_;
  Db sweep_db_ = 0;
};

}  // namespace miftah
