// The part of Store that decides whether a write fits, and evicts to make it fit.

#include "store/store.hpp"

namespace miftah {
namespace {

constexpr std::size_t kIndexBytesPerKey = 9;
// What one spared key keeps resident beyond its record: a segment of the index, and parts of pages.
constexpr std::size_t kSmallestDatabase = 32 * kKiB;

}  // namespace

std::size_t Store::cost(std::size_t key_size, std::size_t value_size) {
  return Heap::slot_size_for(Record::size_for(key_size, value_size, 0)) + kIndexBytesPerKey;
}

bool Store::admit(const Key& key, std::size_t value_size, Millis deadline) {
  const auto& database = databases_[key.db];
  if (database && database->heap().exhausted()) return false;
  const std::size_t size = Heap::slot_size_for(Record::size_for(key.bytes.size(), value_size, deadline));
  const std::size_t ceiling = memory_.ceiling(size);
  if (memory_.stored + size <= ceiling) [[likely]]
    return true;

  // What the key holds now counts towards it, so a full store still takes a value that is no larger.
  const Slot slot = database ? database->find(key) : Slot();
  const std::size_t replaced = slot ? database->heap().slot_size(slot.ref()) : 0;
  if (size <= replaced) return true;
  return size + kSmallestDatabase <= ceiling && make_room(size - replaced, ceiling, &key);
}

bool Store::admit(std::size_t bytes) {
  return make_room(bytes, memory_.ceiling(), nullptr);
}

bool Store::admit_upkeep(const Key& key, std::size_t extra_bytes) {
  return make_room(extra_bytes, memory_.ceiling() + (evicts() ? 0 : memory_.limit / 64), &key);
}

bool Store::admit_request(std::size_t request_bytes, std::size_t extra_bytes) {
  // Only one request at a time may outgrow the reserve, and only if its value could then be stored.
  if (memory_.buffers + extra_bytes > request_bytes + memory_.usual_reserve()) return false;
  if (memory_.fixed + 2 * request_bytes > memory_.limit) return false;
  return make_room(extra_bytes, memory_.limit - std::min(memory_.limit, memory_.fixed + memory_.buffers),
                   nullptr);
}

bool Store::make_room(std::size_t bytes, std::size_t ceiling, const Key* spared) {
  if (bytes > ceiling) return false;
  while (memory_.stored + bytes > ceiling) {
    if (!flushed_.empty()) {
      free_some_flushed();
    } else if (!evicts() || !evict_one(spared)) {
      return false;
    }
  }
  return true;
}

// One hand goes round all the databases in turn.
bool Store::evict_one(const Key* spared) {
  const Slot kept =
      spared != nullptr && databases_[spared->db] ? databases_[spared->db]->find(*spared) : Slot();
  // After this many rounds even the hottest key is cold, so there is none left to take.
  for (unsigned turns = 0; turns <= (Slot::kHeatOfHit + 2) * kDatabases; ++turns) {
    if (const auto& database = databases_[hand_db_]) {
      if (const Slot slot = database->index().coldest(hand_, kept ? &kept.ref() : nullptr)) {
        const Record victim = database->record(slot.ref());
        ++(victim.deadline() < now_ ? counters_.expired : counters_.evicted);
        remove(Key(hand_db_, victim.key()), slot);
        return true;
      }
    }
    hand_db_ = static_cast<Db>((hand_db_ + 1) % kDatabases);
    hand_ = {};
  }
  return false;
}

}  // namespace miftah
