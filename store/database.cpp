#include "store/database.hpp"

namespace miftah {
namespace {

std::size_t drop_blob(Record record) {
  if (!record.has_blob()) return 0;
  const std::size_t size = record.run().size;
  Pages::refer(record.run(), -1, 0);
  return size;
}

}  // namespace

Record Database::write(const Key& key, Slot slot, std::size_t value_size, Millis deadline,
                       OldValue old_value) {
  Record old = slot ? record(slot.ref()) : Record();
  const std::size_t size = Record::size_for(key.bytes.size(), value_size, deadline);
  if (old && Heap::slot_size_for(size) == heap_.slot_size(slot.ref()) && !old.has_blob() &&
      Record::needs_long_form(key.bytes.size(), value_size) == old.is_long() && may_overwrite(slot.ref())) {
    if (old.deadline() != kNever) --totals_.timed_keys;
    count_deadline(key.hash, deadline);
    old.shape(key.bytes.size(), value_size, deadline, {});
    return old;
  }
  const Ref ref = create(key, slot, value_size, deadline);
  if (old && old_value == OldValue::Keep) put_bytes(record(ref).body(), old.value());
  return link(key.hash, slot, ref);
}

void Database::write(const Key& key, Slot slot, const Slice& value, Millis deadline) {
  const Ref ref = create(key, slot, value.size, deadline);
  record(ref).point_to(value);
  Pages::refer(value.blob.run(), 1, 0);
  link(key.hash, slot, ref);
}

void Database::erase(Hash hash, Slot slot) {
  prepare_to_retire();
  const Ref ref = slot.ref();
  index_.erase(hash, slot);
  retire(ref);
  if (!before_) index_.shrink();
}

bool Database::may_overwrite(Ref ref) {
  if (!must_outlive(ref)) return true;
  if (!undo_.is_cheap_to_save(heap_.slot_size(ref))) return false;
  undo_.save(heap_.at(ref), heap_.slot_size(ref));
  return true;
}

void Database::count_deadline(Hash hash, Millis deadline) {
  if (deadline == kNever) return;
  ++totals_.timed_keys;
  index_.note_deadline(hash, deadline);
}

// Everything that can fail in a write, so that link() cannot.
[[gnu::noinline]] Ref Database::create(const Key& key, Slot slot, std::size_t value_size, Millis deadline) {
  slot ? prepare_to_retire() : index_.prepare_for(key.hash);
  const Ref ref = heap_.allocate(Record::size_for(key.bytes.size(), value_size, deadline),
                                 value_size < kBlobBytes ? Heap::Contents::Plain : Heap::Contents::Owner);
  Record fresh = record(ref);
  fresh.shape(key.bytes.size(), value_size, deadline, {});
  put_bytes(fresh.key_bytes(), key.bytes);
  return ref;
}

[[gnu::noinline]] Record Database::link(Hash hash, Slot slot, Ref ref) {
  count_deadline(hash, record(ref).deadline());
  totals_.bytes += cost(ref);
  undo_.growth += static_cast<std::ptrdiff_t>(cost(ref));
  if (!slot) {
    index_.place(hash, ref, Slot::kHeatOfNewKey);
    return record(ref);
  }
  retire(std::exchange(slot.ref(), ref));
  return record(slot.ref());  // retiring may have moved it
}

void Database::prepare_to_retire() {
  if (before_ && unlinked_.size() == unlinked_.capacity()) unlinked_.reserve(2 * unlinked_.size() + 64);
}

// For a record that the index no longer names.
void Database::retire(Ref ref) {
  if (record(ref).deadline() != kNever) --totals_.timed_keys;
  totals_.bytes -= cost(ref);
  undo_.growth -= static_cast<std::ptrdiff_t>(cost(ref));
  if (must_outlive(ref)) return unlinked_.push_back(ref);
  drop_blob(record(ref));
  release(ref);
}

void Database::release(Ref ref) {
  if (const Ref last = heap_.last_like(ref); last != ref) {
    const Record upcoming = record(Heap::soon_last(last));
    if (!upcoming.is_buried()) prefetch(&index_.home(hash_key(upcoming.key())));
    slot_of(last, hash_key(record(last).key())).ref() = ref;
  }
  heap_.release(ref);
}

Slot Database::slot_of(Ref ref, Hash hash) const {
  return index_.find(hash, [ref](Ref candidate) { return candidate == ref; });
}

void Database::begin() {
  before_ = totals_;
  heap_.begin_fresh();
}

void Database::keep() {
  for (const Ref ref : unlinked_) {
    drop_blob(record(ref));
    record(ref).bury();
  }
  // Only a live record can be moved into a gap, so the dead ones at the end of its class go first.
  for (const Ref ref : unlinked_) {
    while (heap_.holds(ref) && record(heap_.last_like(ref)).is_buried()) heap_.release(heap_.last_like(ref));
    if (heap_.holds(ref)) release(ref);
  }
  end();
}

void Database::undo() {
  while (const std::optional<Ref> fresh = heap_.last_fresh()) {
    const Hash hash = hash_key(record(*fresh).key());
    index_.erase(hash, slot_of(*fresh, hash));
    drop_blob(record(*fresh));
    heap_.release(*fresh);
  }
  // The index has not shrunk since it held these, so they fit.
  for (const Ref ref : unlinked_) index_.place(hash_key(record(ref).key()), ref, Slot::kHeatOfHit);
  totals_ = before_.value_or(totals_);
  end();
}

void Database::end() {
  index_.shrink();
  heap_.end_fresh();
  before_.reset();
  unlinked_.clear();
  if (unlinked_.capacity() > kKiB) unlinked_.shrink_to_fit();
}

bool Database::dismantle(std::size_t bytes) {
  const auto disown = [](char* slot) { return drop_blob(Record(slot)); };
  return heap_.dismantle(bytes, disown) && index_.heap().dismantle(bytes);
}

}  // namespace miftah
