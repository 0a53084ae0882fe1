// The part of Store that decides what fits in memory, and who gives way when something does not.

#include "store/journal/journal.hpp"
#include "store/store.hpp"

namespace miftah {
namespace {

constexpr std::size_t kIndexBytesPerKey = 9;
// What one spared key keeps resident beyond its record: a segment of the index, and parts of pages.
constexpr std::size_t kSmallestDatabase = 32 * kKiB;
// A client that holds no more than this is never refused or dropped for it.
constexpr std::size_t kTrivialHolding = kKiB;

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
  if (memory_.fits_without_idle(bytes)) return true;
  if (need == Need::Optional) return false;

  const std::size_t holding = need == Need::Records ? held : held + bytes;
  const auto until_it_fits = [&](auto free_some) {
    while (!memory_.fits_without_idle(bytes)) {
      if (!free_some()) return false;
    }
    return true;
  };
  const auto shed = [&](std::size_t above, Victims victims) {
    return memory_.shed_holder_above(std::max(above, kTrivialHolding), victims);
  };
  const auto evict = [&] { return evicts() && accepts_writes() && evict_one(spared); };
  // Keys are evicted for writes alone, and not while buffers have over half of the memory. Within that share
  // a client that is sending a write goes last, since it will soon give its memory back.
  const auto evict_or_shed = [&] {
    const bool within_share = memory_.buffers + (need == Need::Records ? 0 : bytes) <= memory_.limit / 2;
    return (need != Need::Reply && within_share && evict()) || shed(holding, Victims::Anyone);
  };
  return until_it_fits([&] { return free_some_flushed(); }) || until_it_fits([&] {
           return shed(need == Need::Write ? holding / 2 : holding, Victims::NotWriters);
         }) ||
         until_it_fits(evict_or_shed) || (need == Need::Records && until_it_fits(evict));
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
