#pragma once

#include "store/collections/element.hpp"
#include "store/store.hpp"

namespace miftah {

struct Splice;
struct Spot;
struct Target;

// The door to hashes, sets, sorted sets, lists and streams. It names a key, which must be absent or of this
// type. An absent one reads as empty; the first write creates it, and it goes with its last element.
//
// It stays valid whatever happens in the store, but an Element that it gives dies at the next change to any
// key, or at the next lookup of another, which may expire it. Bytes passed in must not point into the store.
// Each change happens whole or throws NoRoom. Outside Store::begin(), removing never throws.
class Collection {
 public:
  // A rank is the number of elements before one. These say where to stand among those that equal a bound.
  enum class Side : bool { Before, After };

  // `found` is what a lookup of the key has just given.
  Collection(Store& store, const Key& key, Type type, Record found)
      : store_(&store), key_(key), type_(type), record_(found), seen_(store.counters().changes) {}

  const Key& key() const { return key_; }
  Type type() const { return type_; }
  bool exists() const { return static_cast<bool>(record()); }
  std::size_t size() const;

  // By field: all but lists

  std::optional<Element> find(std::string_view field) const;
  // True if the field is new.
  bool put(Element element);
  bool remove(std::string_view field);
  // A quicker put() for a stream, of a field that comes after all the others.
  void append(Element element);

  // By rank, which must exist. The ranks in a hash or a set last only until it changes.

  Element at(std::size_t rank) const;
  // These two visit `count` elements from the one at `rank` on, or until visit(element) returns false.
  template <typename Visit>
  void for_each(std::size_t rank, std::size_t count, Visit visit) const;
  template <typename Visit>
  void for_each_backwards(std::size_t rank, std::size_t count, Visit visit) const;
  template <typename Visit>
  void for_each(Visit visit) const {
    for_each(0, size(), visit);
  }
  void erase(std::size_t rank, std::size_t count);
  // Lists only. Inserting at size() appends.
  void insert(std::size_t rank, std::string_view text);
  void replace(std::size_t rank, std::string_view text);

  // The rank of a bound, which need not be an element: in a sorted set, and then in a stream.
  std::size_t rank_of(double score, Side side) const;
  std::size_t rank_of(double score, std::string_view member, Side side) const;
  std::size_t rank_of(std::string_view field, Side side) const;

  // Hashes, sets and sorted sets. Visits a few elements, or all of a small one, and returns the next cursor,
  // which is below 2^53, or 0 at the end. An element that stays throughout is visited at least once.
  template <typename Visit>
  std::uint64_t scan(std::uint64_t cursor, Visit visit) const {
    const Run run = next_run(cursor);
    for (const char* at = run.bytes.data(); at != run.end();) visit(unpack(at, has_values(type_)));
    return cursor;
  }

  // Adds elements that were packed together in another collection of this type.
  void add_run(const Run& run);
  // For replay, which is told when a key goes.
  void keep_when_empty() { keeps_empty_ = true; }

 private:
  friend class TreeWalk;

  template <typename Visit>
  static bool goes_on(Visit& visit, Element element) {
    if constexpr (std::is_void_v<decltype(visit(element))>) {
      visit(element);
      return true;
    } else {
      return visit(element);
    }
  }

  Record record() const {
    if (seen_ != store_->counters().changes) look_again();
    return record_;
  }
  void look_again() const;
  // The run that holds this rank, which becomes the rank within it.
  Run run_at(std::size_t& rank) const;
  Run next_run(std::uint64_t& cursor) const;
  std::size_t rank_of(const Target& target) const;
  Tree* tree() const;
  Run small_run() const;
  Run run_of(const Place& place) const;
  Spot seek(const Target& target) const;
  Spot seek(Order order, Element element) const;
  Spot seek(std::size_t rank) const;

  void splice(Order order, const Spot& spot, const Splice& change);
  bool outgrows(const Spot& replaced, Element element);
  void put_at(Spot spot, Element element);
  void insert_unannounced(std::size_t rank, Element element);
  std::size_t erase_in_run(std::size_t rank, std::size_t count);
  void announce(Change change);
  template <typename Edit>
  void add(const Change& change, Edit edit);
  template <typename Edit>
  void take_away(Edit edit);
  bool vanishes_without(std::size_t count);
  void tell_walkers(std::size_t rank, std::ptrdiff_t growth);

  Store* store_;
  Key key_;
  Type type_;
  bool keeps_empty_ = false;
  mutable Record record_;
  mutable std::uint64_t seen_;  // the store's count of changes when `record_` was found
};

template <typename Visit>
void Collection::for_each(std::size_t rank, std::size_t count, Visit visit) const {
  const bool paired = has_values(type_);
  while (count > 0) {
    std::size_t skipped = rank;
    const Run run = run_at(skipped);
    const char* at = run.bytes.data();
    for (; skipped > 0; --skipped) unpack(at, paired);
    for (; count > 0 && at != run.end(); --count, ++rank) {
      if (!goes_on(visit, unpack(at, paired))) return;
    }
  }
}

template <typename Visit>
void Collection::for_each_backwards(std::size_t rank, std::size_t count, Visit visit) const {
  const bool paired = has_values(type_);
  if (count == 1) return void(goes_on(visit, at(rank)));
  std::array<const char*, kRunElements> starts;
  while (count > 0) {
    std::size_t last = rank;
    const char* next = run_at(last).bytes.data();
    for (std::size_t i = 0; i <= last; ++i, unpack(next, paired)) starts[i % kRunElements] = next;
    for (std::size_t taken = std::min({count, last + 1, kRunElements}); taken > 0; --taken, --count, --rank) {
      if (!goes_on(visit, unpack(starts[last-- % kRunElements], paired))) return;
    }
  }
}

}  // namespace miftah
