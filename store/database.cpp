#include "store/database.hpp"

#include <utility>

namespace miftah {

Record Database::write(const Key& key, Slot slot, std::size_t value_size, Millis deadline,
                       OldValue old_value) {
  if (deadline != kNever) {
    ++timed_keys_;
    index_.note_deadline(key.hash, deadline);
  }
  if (!slot) {
    const Ref ref = create(key, value_size, deadline);
    index_.insert(key.hash, ref);
    return record(ref);
  }

  Record old = record(slot.ref());
  if (old.deadline() != kNever) --timed_keys_;
  if (old_value == OldValue::Discard) loans_.recall(old.value());

  const std::size_t size = Record::size_for(key.bytes.size(), value_size, deadline);
  if (Heap::slot_size_for(size) == heap_.slot_size(slot.ref()) &&
      Record::needs_long_form(key.bytes.size(), value_size) == old.is_long()) {
    old.shape(key.bytes.size(), value_size, deadline);
    return old;
  }

  const Ref fresh = create(key, value_size, deadline);
  if (old_value == OldValue::Keep) {
    put_bytes(record(fresh).value_bytes(), old.value());
    loans_.follow(old.value(), record(fresh).value_bytes());
  }
  release(std::exchange(slot.ref(), fresh));
  return record(slot.ref());
}

void Database::erase(Hash hash, Slot slot) {
  const Ref ref = slot.ref();
  if (record(ref).deadline() != kNever) --timed_keys_;
  loans_.recall(record(ref).value());
  index_.erase(hash, slot);
  release(ref);
}

Ref Database::create(const Key& key, std::size_t value_size, Millis deadline) {
  const Ref ref = heap_.allocate(Record::size_for(key.bytes.size(), value_size, deadline));
  memory_.largest = std::max(memory_.largest, heap_.slot_size(ref));
  Record fresh = record(ref);
  fresh.shape(key.bytes.size(), value_size, deadline);
  put_bytes(fresh.key_bytes(), key.bytes);
  return ref;
}

void Database::release(Ref ref) {
  if (const Ref last = heap_.last_like(ref); last != ref) {
    prefetch(&index_.home(hash_key(record(Heap::soon_last(last)).key())));
    const Record moved = record(last);
    index_.find(hash_key(moved.key()), [last](Ref candidate) { return candidate == last; }).ref() = ref;
    loans_.follow(moved.value(), heap_.at(ref) + (moved.value_bytes() - heap_.at(last)));
  }
  if (heap_.slot_size(ref) >= std::max(memory_.largest, kMiB)) memory_.largest_may_be_gone = true;
  heap_.release(ref);
}

}  // namespace miftah
