// The part of Store that decides what fits in memory, and who gives way when something does not.

#include "store/journal/journal.hpp"
#include "store/store.hpp"

namespace miftah {
namespace {

constexpr std::size_t kIndexBytesPerKey = 9;
// What one spared key keeps resident beyond its record: a segment of the index, and parts of pages.
constexpr std::size_t kSmallestDatabase = 32 * kKiB;

}  // namespace

bool Store::accepts_writes() const {
  return journal_ == nullptr || journal_->accepts_writes();
}

Demand Store::worst_case(std::size_t key_size, std::size_t value_size) {
  const std::size_t size = Heap::slot_size_for(Record::size_for(key_size, value_size, 0));
  return {.growth = size + kIndexBytesPerKey, .record = size};
}

Demand Store::demand(const Key& key, std::size_t value_size, Millis deadline) const {
  const auto& database = databases_[key.db];
  const Slot slot = database ? database->find(key) : Slot();
  if (!slot) return worst_case(key.bytes.size(), value_size);
  const std::size_t size = Heap::slot_size_for(Record::size_for(key.bytes.size(), value_size, deadline));
  return {.growth = size - std::min(size, database->heap().slot_size(slot.ref())), .record = size};
}

bool Store::has_room(const Demand& demand, Db db) const {
  return memory_.stored + demand.growth <= memory_.ceiling(demand.record) &&
         memory_.fits(demand.growth + demand.copy) && !(databases_[db] && databases_[db]->heap().exhausted());
}

void Store::find_largest() {
  memory_.largest = 0;
  memory_.largest_may_be_gone = false;
  for (const auto& database : databases_) {
    if (database) memory_.largest = std::max(memory_.largest, database->heap().largest());
  }
}

bool Store::could_hold(std::size_t record_bytes) const {
  return record_bytes + kSmallestDatabase <= memory_.ceiling(record_bytes);
}

bool Store::is_too_full_for(const Demand& demand) const {
  return !evicts() && memory_.stored + demand.growth > memory_.ceiling(demand.record);
}

bool Store::admit(const Demand& demand, const Key& key) {
  if (demand.growth > 0) {
    if (memory_.largest_may_be_gone) find_largest();
    const std::size_t overdraft = demand.upkeep && !evicts() ? memory_.limit / 64 : 0;
    const std::size_t ceiling = memory_.ceiling(demand.record) + overdraft;
    // What can never fit is refused before anything is evicted for it.
    if (std::max(demand.growth, demand.record) + kSmallestDatabase > ceiling) return false;
    if (databases_[key.db] && databases_[key.db]->heap().exhausted()) return false;
    while (memory_.stored + demand.growth > ceiling) {
      if (!free_some_flushed() && !(evicts() && evict_one(&key))) return false;
    }
  }
  return demand.growth + demand.copy == 0 || make_fit(demand.growth + demand.copy, 0, Need::Records, &key);
}

bool Store::make_fit(std::size_t bytes, std::size_t held, Need need, const Key* spared) {
  if (memory_.fits(bytes) || need == Need::Always) return true;
  if (need == Need::Reply && held + bytes <= kTrivialHolding) return true;
  if (need == Need::Optional) return memory_.free_idle_for(bytes);
  if (memory_.squeeze_for(bytes) || (need == Need::Reply && reply_may_overdraw(bytes))) return true;
  while (!memory_.free_idle_for(bytes)) {
    if (!free_some_flushed() && !take_from_others(bytes, held, need, spared)) return false;
  }
  return true;
}

// A reply is made from views into the store, so nothing may be evicted for it now. If uploads have taken its
// share, it overdraws a little, and Budget::enforce() evicts for them after the turn.
bool Store::reply_may_overdraw(std::size_t bytes) const {
  if (!evicts() || memory_.used() + bytes > memory_.limit + memory_.limit / 64) return false;
  const std::size_t uploads = Holders(memory_).upload_bytes(false);
  return uploads > 0 && memory_.buffers + bytes <= uploads + memory_.reserve();
}

void Store::make_working_room(std::size_t bytes) {
  // Such work seldom uses it all, so it also goes before clients that hold less than this.
  while (!make_fit(bytes, 0, Need::Reply)) {
    if (!Holders(memory_).drop_largest(Victims::Anyone, 0)) return;
  }
  evict_until_fits(bytes, nullptr);
}

// Uploads may take the place of keys, until buffers have half of the memory. All other buffers have a right
// to the reserve, and no more. Whoever is over their share gives way.
bool Store::take_from_others(std::size_t bytes, std::size_t held, Need need, const Key* spared) {
  const Holders holders(memory_);
  const bool writes = need != Need::Reply;
  const std::size_t added = need == Need::Records ? 0 : bytes;
  const std::size_t buffers = memory_.buffers + added;
  const std::size_t own = std::max(held + added, holders.askers_bytes());
  const std::size_t half = memory_.limit / 2;
  const auto drop = [&](Victims victims, std::size_t above) {
    const bool within_share = writes || own <= memory_.reserve();
    return (within_share && holders.drop_silent(victims)) || holders.drop_largest(victims, above);
  };

  // Clients that are not uploading, once they have more than the reserve.
  const std::size_t uploads = holders.upload_bytes(writes) + (writes ? added : 0);
  const bool over_reserve = buffers > uploads + memory_.reserve();
  if (over_reserve && drop(Victims::NotUploading, writes ? own / 2 : own)) return true;

  // Cold keys.
  if (writes && buffers <= half && evict_until_fits(bytes, spared)) return true;

  // Any client that holds more than the one who asks.
  if (drop(Victims::Anyone, own)) return true;
  if (need != Need::Records) return false;

  // A write that has fully arrived: smaller clients if they crowd it out, and then keys after all.
  return (buffers > own + half && drop(Victims::Anyone, 0)) || evict_until_fits(bytes, spared);
}

bool Store::evict_until_fits(std::size_t bytes, const Key* spared) {
  while (!memory_.free_idle_for(bytes)) {
    if (!evicts() || !accepts_writes() || !evict_one(spared)) return false;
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
