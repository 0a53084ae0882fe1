#include "store/database.hpp"

#include "store/collections/forest.hpp"

namespace miftah {
namespace {

// Lets go of what the record holds outside the heap, and returns about how much work that was, in bytes.
std::size_t disown(Record record) {
  if (record.has_tree()) {
    Forest::refer(record.tree(), -1);
    return kKiB;
  }
  if (!record.has_blob()) return 0;
  const std::size_t size = record.run().size;
  Pages::refer(record.run(), -1, 0);
  return size;
}

}  // namespace

// Whether the record could be given such a value where it lies.
bool Database::suits(Ref ref, std::size_t value_size, Millis deadline) const {
  const Record old = record(ref);
  const std::size_t key_size = old.key().size();
  return Heap::slot_size_for(Record::size_for(key_size, value_size, deadline)) == heap_.slot_size(ref) &&
         !old.has_blob() && !old.has_tree() && Record::needs_long_form(key_size, value_size) == old.is_long();
}

Record Database::write(const Key& key, Slot slot, std::size_t value_size, Millis deadline, OldValue old_value,
                       Form form) {
  Record old = slot ? record(slot.ref()) : Record();
  if (old && suits(slot.ref(), value_size, deadline) && may_overwrite(slot.ref())) {
    if (old.deadline() != kNever) --totals_.timed_keys;
    count_deadline(key.hash, deadline);
    old.shape(key.bytes.size(), value_size, deadline, form);
    return old;
  }
  const Ref ref = create(key, slot, value_size, deadline, form);
  if (old && old_value == OldValue::Keep) put_bytes(record(ref).body(), old.value());
  return link(key.hash, slot, ref);
}

void Database::write(const Key& key, Slot slot, const Slice& value, Millis deadline) {
  Record old = slot ? record(slot.ref()) : Record();
  const bool only_grows =
      old && old.has_blob() && old.value().data() == value.view().data() && old.deadline() == deadline;
  if (only_grows && may_overwrite(slot.ref())) {
    count(slot.ref(), -1);
    old.shape(key.bytes.size(), value.size, deadline, {});
    return count(slot.ref(), 1);
  }
  const Ref ref = create(key, slot, value.size, deadline, {});
  record(ref).point_to(value);
  Pages::refer(value.blob.run(), 1, 0);
  link(key.hash, slot, ref);
}

void Database::write(const Key& key, Slot slot, Tree& tree, Millis deadline) {
  if (undo_.active) undo_.save(reinterpret_cast<char*>(&tree.owner), sizeof tree.owner);
  const Ref ref = create(key, slot, Record::kTreeLink, deadline, {tree.type, true});
  put(put<void*>(record(ref).body(), &tree), tree.type);
  tree.owner = {key.hash, key.db};
  Forest::refer(tree, 1);
  link(key.hash, slot, ref);
}

Record Database::splice(const Key& key, Slot slot, std::size_t offset, std::size_t removed,
                        std::size_t added) {
  Record old = record(slot.ref());
  const std::string_view value = old.value();
  const std::string_view tail = value.substr(offset + removed);
  const std::size_t size = offset + added + tail.size();
  const Millis deadline = old.deadline();
  if (added == removed && must_outlive(slot.ref()) && undo_.is_cheap_to_save(removed)) {
    undo_.save(old.body(), 1);
    undo_.save(old.body() + offset, removed);
    return old;
  }
  if (suits(slot.ref(), size, deadline) && may_overwrite(slot.ref())) {
    std::memmove(old.body() + offset + added, tail.data(), tail.size());
    old.shape(key.bytes.size(), size, deadline, old.form());
    return old;
  }
  const Ref ref = create(key, slot, size, deadline, old.form());
  put_bytes(put_bytes(record(ref).body(), value.substr(0, offset)) + added, tail);
  return link(key.hash, slot, ref);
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
[[gnu::noinline]] Ref Database::create(const Key& key, Slot slot, std::size_t value_size, Millis deadline,
                                       Form form) {
  slot ? prepare_to_retire() : index_.prepare_for(key.hash);
  const Ref ref = heap_.allocate(
      Record::size_for(key.bytes.size(), value_size, deadline),
      value_size < kBlobBytes && !form.is_tree ? Heap::Contents::Plain : Heap::Contents::Owner);
  Record fresh = record(ref);
  fresh.shape(key.bytes.size(), value_size, deadline, form);
  put_bytes(fresh.key_bytes(), key.bytes);
  return ref;
}

[[gnu::noinline]] Record Database::link(Hash hash, Slot slot, Ref ref) {
  count_deadline(hash, record(ref).deadline());
  count(ref, 1);
  if (!slot) {
    index_.place(hash, ref, Slot::kHeatOfNewKey);
    return record(ref);
  }
  retire(std::exchange(slot.ref(), ref));
  return record(slot.ref());  // retiring may have moved it
}

void Database::count(Ref ref, int sign) {
  totals_.bytes += sign * cost(ref);
  const std::size_t with_tree = cost(ref) + (record(ref).has_tree() ? record(ref).tree().bytes : 0);
  undo_.growth += sign * static_cast<std::ptrdiff_t>(with_tree);
}

void Database::prepare_to_retire() {
  if (before_ && unlinked_.size() == unlinked_.capacity()) unlinked_.reserve(2 * unlinked_.size() + 64);
}

// For a record that the index no longer names.
void Database::retire(Ref ref) {
  if (record(ref).deadline() != kNever) --totals_.timed_keys;
  count(ref, -1);
  if (must_outlive(ref)) return unlinked_.push_back(ref);
  disown(record(ref));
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
    disown(record(ref));
    record(ref).bury();
  }
  for (const Ref ref : unlinked_) {
    heap_.release_dead(
        ref, [&](Ref last) { return record(last).is_buried(); }, [&](Ref dead) { release(dead); });
  }
  end();
}

void Database::undo() {
  while (const std::optional<Ref> fresh = heap_.last_fresh()) {
    const Hash hash = hash_key(record(*fresh).key());
    index_.erase(hash, slot_of(*fresh, hash));
    disown(record(*fresh));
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
  return heap_.dismantle(bytes, [](char* slot) { return disown(Record(slot)); }) &&
         index_.heap().dismantle(bytes);
}

}  // namespace miftah
