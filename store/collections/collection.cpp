#include "store/collections/collection.hpp"

#include "store/collections/editor.hpp"
#include "store/collections/small.hpp"

namespace miftah {
namespace {

using Kind = Change::Kind;
using Tie = Target::Tie;

Splice removal_at(const Spot& spot) {
  return {.offset = spot.offset, .removed_bytes = spot.size, .removed = spot.size > 0 ? 1U : 0U};
}

Splice overwrite_at(const Spot& spot, const Element& element) {
  Splice change = removal_at(spot);
  change.added = &element;
  return change;
}

}  // namespace

// Reading

void Collection::look_again() const {
  record_ = store_->find(key_);
  seen_ = store_->counters().changes;
}

Tree* Collection::tree() const {
  const Record found = record();
  return found && found.has_tree() ? &found.tree() : nullptr;
}

Run Collection::small_run() const {
  return record() ? run_of_small(record_.value()) : Run();
}

std::size_t Collection::size() const {
  const Tree* large = tree();
  return large != nullptr ? large->size : small_run().count;
}

[[gnu::flatten]] Spot Collection::seek(const Target& target) const {
  Tree* large = tree();
  if (large == nullptr) return seek_in(small_run(), has_values(type_), target);
  const Place place = descend(*large->root(target.order), has_values(type_), target);
  Spot spot = seek_in(place.run(), has_values(type_), target);
  spot.place = place;
  return spot;
}

Spot Collection::seek(Order order, Element element) const {
  const bool needs_key = order != Order::Hashed || tree() != nullptr;
  return seek({.order = order, .key = needs_key ? sort_key(order, element) : 0, .field = element.field});
}

Spot Collection::seek(std::size_t rank) const {
  Tree* large = tree();
  const bool paired = has_values(type_);
  if (large == nullptr) return seek_in(small_run(), paired, rank);
  Node& root = *large->root(rank_order(type_));
  if (rank + 1 < large->size || rank_order(type_) == Order::Hashed) {
    const Place place = descend(root, rank);
    Spot spot = seek_in(place.run(), paired, rank);
    spot.place = place;
    return spot;
  }
  const Place place = last_leaf(root);
  const Run run = place.run();
  if (rank == large->size) return {.place = place, .offset = run.bytes.size(), .rank = run.count};
  if (large->last_bytes == 0) large->last_bytes = seek_in(run, paired, run.count - 1).size;
  const char* at = run.end() - large->last_bytes;
  return {place, run.bytes.size() - large->last_bytes, large->last_bytes, run.count - 1, unpack(at, paired)};
}

Run Collection::run_of(const Place& place) const {
  return place.node != nullptr ? place.run() : small_run();
}

Run Collection::run_at(std::size_t& rank) const {
  Tree* large = tree();
  return large != nullptr ? descend(*large->root(rank_order(type_)), rank).run() : small_run();
}

Run Collection::next_run(std::uint64_t& cursor) const {
  Tree* large = tree();
  if (large == nullptr) {
    cursor = 0;
    return small_run();
  }
  const Place place = descend(*large->root(Order::Hashed), false, {.order = Order::Hashed, .key = cursor});
  cursor = next_bound(place);
  return place.run();
}

std::optional<Element> Collection::find(std::string_view field) const {
  const Spot spot = seek(field_order(type_), {field});
  return spot.size > 0 ? std::optional(spot.element) : std::nullopt;
}

Element Collection::at(std::size_t rank) const {
  return seek(rank).element;
}

std::size_t Collection::rank_of(const Target& target) const {
  const Spot spot = seek(target);
  return spot.rank + (spot.place.node != nullptr ? elements_before(spot.place) : 0);
}

std::size_t Collection::rank_of(double score, Side side) const {
  return rank_of({Order::Scored, sort_key(score), {}, side == Side::Before ? Tie::BeforeAll : Tie::AfterAll});
}

std::size_t Collection::rank_of(double score, std::string_view member, Side side) const {
  return rank_of(
      {Order::Scored, sort_key(score), member, side == Side::Before ? Tie::AtField : Tie::AfterField});
}

std::size_t Collection::rank_of(std::string_view field, Side side) const {
  return rank_of({Order::Bytewise, sort_key(Order::Bytewise, {field}), field,
                  side == Side::Before ? Tie::AtField : Tie::AfterField});
}

// Changing one run

void Collection::splice(Order order, const Spot& spot, const Splice& change) {
  if (Tree* large = tree()) {
    large->forest->open(*large);
    const bool ends_leaf = change.offset + change.removed_bytes == spot.place.leaf().size;
    if (order == rank_order(type_) && ends_leaf &&
        &last_leaf(*large->root(order)).leaf() == &spot.place.leaf()) {
      large->last_bytes = change.added_bytes(has_values(type_));
    }
    if (order == field_order(type_)) large->size += change.growth();
    Editor(*large, order).splice(spot.place, change);
    return;
  }
  if (!record_) store_->write_unannounced(key_, kEmptySmall, kNever, {type_});
  const bool paired = has_values(type_);
  record_ = store_->splice_unannounced(key_, kSmallHeader + change.offset, change.removed_bytes,
                                       change.added_bytes(paired));
  seen_ = store_->counters().changes;
  char* const value = record_.body();
  if (change.added != nullptr) pack(value + kSmallHeader + change.offset, *change.added, paired);
  miftah::put(value, static_cast<std::uint8_t>(load<std::uint8_t>(value) + change.growth()));
}

// Turns a small collection into a tree if the element would not fit there. Then the spot has died.
bool Collection::outgrows(const Spot& replaced, Element element) {
  if (tree() != nullptr) return false;
  const Run run = small_run();
  const std::size_t size = run.bytes.size() - replaced.size + packed_size(element, has_values(type_));
  if (run.count + (replaced.size > 0 ? 0 : 1) <= kRunElements && size <= most_small_bytes(type_))
    return false;

  std::array<char, most_small_bytes(Type::Hash)> copy;
  const char* const end = put_bytes(copy.data(), run.bytes);
  store_->plant_unannounced(key_, type_, record_ ? record_.deadline() : kNever);
  for (const char* at = copy.data(); at != end;) {
    const Element old = unpack(at, has_values(type_));
    type_ == Type::List ? insert_unannounced(this->size(), old) : put_at(seek(field_order(type_), old), old);
  }
  return true;
}

void Collection::put_at(Spot spot, Element element) {
  const Order order = field_order(type_);
  if (outgrows(spot, element)) spot = seek(order, element);
  if (type_ != Type::SortedSet) return splice(order, spot, overwrite_at(spot, element));
  if (spot.size > 0) {
    const Spot ranked = tree() != nullptr ? seek(Order::Scored, spot.element) : spot;
    splice(Order::Scored, ranked, removal_at(ranked));
  }
  const Spot ranked = seek(Order::Scored, element);
  splice(Order::Scored, ranked, {.offset = ranked.offset, .added = &element});
  if (tree() != nullptr) splice(order, spot, overwrite_at(spot, element));
}

void Collection::insert_unannounced(std::size_t rank, Element element) {
  outgrows({}, element);
  const Spot spot = seek(rank);
  splice(rank_order(type_), spot, {.offset = spot.offset, .added = &element});
}

// Whole changes

void Collection::announce(Change change) {
  change.db = key_.db;
  change.type = type_;
  change.key = key_.bytes;
  store_->announce(key_, change);
  if (seen_ + 1 == store_->counters().changes) ++seen_;  // an announcement alone moves nothing
}

template <typename Edit>
void Collection::add(const Change& change, Edit edit) {
  const bool existed = exists();
  store_->as_one(edit);
  if (!existed) announce({.kind = Kind::Whole, .creates = true, .bytes = kEmptySmall});
  announce(change);
}

// Removing frees more than it takes, so on its own it may overdraw, and works in a full store.
template <typename Edit>
void Collection::take_away(Edit edit) {
  const Memory::Overdraft overdraft(store_->memory(), !store_->has_begun());
  store_->as_one(edit);
}

bool Collection::vanishes_without(std::size_t count) {
  return count == size() && !keeps_empty_ && store_->erase(key_);
}

// A copy of a list holds its head, and must know how long that is. See docs/journal.md.
void Collection::tell_walkers(std::size_t rank, std::ptrdiff_t growth) {
  Tree* large = tree();
  if (large == nullptr) return;
  for (Forest::Walker* walker : large->forest->walkers()) {
    if (walker->tree != large || !walker->has_begun || rank > walker->cursor) continue;
    large->forest->set(
        walker->cursor,
        walker->cursor + std::max(growth, -static_cast<std::ptrdiff_t>(walker->cursor - rank)));
  }
}

bool Collection::put(Element element) {
  const Spot spot = seek(field_order(type_), element);
  // Redis counts that as a change only in a hash.
  if (spot.size > 0 && type_ != Type::Hash && spot.element.value == element.value) return false;
  add({.kind = Kind::Put, .bytes = element.value, .field = element.field}, [&] { put_at(spot, element); });
  return spot.size == 0;
}

void Collection::append(Element element) {
  add({.kind = Kind::Put, .bytes = element.value, .field = element.field},
      [&] { insert_unannounced(size(), element); });
}

void Collection::add_run(const Run& run) {
  const bool paired = has_values(type_);
  Tree* large = tree();
  // In a list, and mostly in a stream, it can simply be the next leaf.
  const bool comes_last =
      large != nullptr && large->size > 0 && run.count > 0 && run.count <= kRunElements &&
      (type_ == Type::List ||
       (type_ == Type::Stream && at(size() - 1).field < seek_in(run, paired, 0).element.field));
  if (comes_last) {
    return add({.kind = Kind::Extend, .bytes = run.bytes}, [&] {
      large->forest->open(*large);
      tell_walkers(large->size, static_cast<std::ptrdiff_t>(run.count));
      large->size += run.count;
      large->last_bytes = 0;
      Editor(*large, rank_order(type_)).append(run);
    });
  }
  for (const char* next = run.bytes.data(); next != run.end();) {
    const Element element = unpack(next, paired);
    type_ == Type::List ? insert(size(), element.field) : void(put(element));
  }
}

void Collection::insert(std::size_t rank, std::string_view text) {
  add({.kind = Kind::Insert, .number = rank, .field = text}, [&] {
    insert_unannounced(rank, {text});
    tell_walkers(rank, 1);
  });
}

void Collection::replace(std::size_t rank, std::string_view text) {
  add({.kind = Kind::Replace, .number = rank, .field = text}, [&] {
    const Element element{text};
    Spot spot = seek(rank);
    if (outgrows(spot, element)) spot = seek(rank);
    splice(Order::Placed, spot, overwrite_at(spot, element));
  });
}

bool Collection::remove(std::string_view field) {
  const Order order = field_order(type_);
  const Spot spot = seek(order, {field});
  if (spot.size == 0) return false;
  announce({.kind = Kind::Remove, .field = field});
  if (vanishes_without(1)) return true;
  take_away([&] {
    if (type_ == Type::SortedSet && tree() != nullptr) {
      const Spot ranked = seek(Order::Scored, spot.element);
      splice(Order::Scored, ranked, removal_at(ranked));
    }
    splice(order, spot, removal_at(spot));
  });
  return true;
}

void Collection::erase(std::size_t rank, std::size_t count) {
  if (count == 0) return;
  if (type_ == Type::List) {
    announce({.kind = Kind::Erase, .number = rank, .count = count});
  } else if (type_ == Type::Stream) {
    announce({.kind = Kind::EraseFields, .bytes = at(rank + count - 1).field, .field = at(rank).field});
  }
  if (vanishes_without(count)) return;
  while (count > 0) count -= erase_in_run(rank, count);
}

// Returns how many of the elements lay in the first one's run.
std::size_t Collection::erase_in_run(std::size_t rank, std::size_t count) {
  const bool paired = has_values(type_);
  const Spot spot = seek(rank);
  const Run run = run_of(spot.place);
  Splice change{.offset = spot.offset, .removed = std::min(count, run.count - spot.rank)};
  const char* at = run.bytes.data() + spot.offset;
  for (std::size_t i = 0; i < change.removed; ++i) {
    const Element element = unpack(at, paired);
    if (field_order(type_) == Order::Hashed) announce({.kind = Kind::Remove, .field = element.field});
  }
  change.removed_bytes = at - run.bytes.data() - spot.offset;

  take_away([&] {
    for (std::size_t done = 0;
         type_ == Type::SortedSet && tree() != nullptr && done < change.removed_bytes;) {
      const char* next = spot.place.leaf().bytes() + spot.offset + done;  // the leaf may have moved
      const Spot hashed = seek(Order::Hashed, unpack(next, paired));
      splice(Order::Hashed, hashed, removal_at(hashed));
      done += hashed.size;
    }
    splice(rank_order(type_), spot, change);
    if (type_ == Type::List) tell_walkers(rank, change.growth());
  });
  return change.removed;
}

}  // namespace miftah
