// The part of Store that runs between requests.

#include <algorithm>

#include "store/memory/machine.hpp"
#include "store/replication/backlog.hpp"
#include "store/store.hpp"

namespace miftah {
namespace {

constexpr std::size_t kSweptBytesPerStep = 512 * kKiB;
constexpr std::size_t kFreedBytesPerStep = 2 * kMiB;

}  // namespace

Millis Store::earliest_deadline() const {
  Millis earliest = kNever;
  for (const auto& database : databases_) {
    if (database && database->timed_keys() > 0) earliest = std::min(earliest, database->index().earliest());
  }
  return earliest;
}

Store::Swept Store::sweep() {
  for (; sweep_db_ < kDatabases; ++sweep_db_) {
    if (timed_keys(sweep_db_) == 0) continue;
    Database& database = *databases_[sweep_db_];
    Index& index = database.index();
    const std::optional<Cursor> segment = index.next_due_segment(now_);
    if (!segment) continue;

    Scratch<128 * kKiB> scratch(memory_);
    Entries keys(&scratch);
    keys.reserve(Index::kSegmentSlots);
    index.walk(*segment, kEndCursor, keys);
    std::pmr::vector<Hash> due(&scratch);
    due.reserve(keys.size());
    std::size_t due_bytes = 0;
    Millis earliest = kNever;
    for (const Entry& key : keys) {
      if (key.record.deadline() < now_ && due_bytes < kSweptBytesPerStep) {
        due.push_back(key.hash);
        due_bytes += database.heap().slot_size(key.ref);
      } else {
        earliest = std::min(earliest, key.record.deadline());
      }
    }
    index.reset_earliest(*segment, earliest);
    const bool cut_short = earliest < now_;
    if (cut_short) index.repeat_due_segment();

    // Each removal moves a record, so the keys are found again by their hash.
    for (const Hash hash : due) {
      const Slot slot = index.find(hash, [&](Ref ref) {
        return database.record(ref).deadline() < now_ && hash_key(database.record(ref).key()) == hash;
      });
      remove(Key(sweep_db_, database.record(slot.ref()).key(), hash), slot, Change::Cause::Deadline);
    }
    counters_.expired += due.size();
    return {.looked_at = keys.size(), .productive = cut_short || due.size() * 4 >= keys.size()};
  }
  sweep_db_ = 0;
  return {.round_ended = true};
}

bool Store::evict_one(std::span<const std::uint64_t> spared_ids) {
  if (free_some_flushed()) return true;  // or evicting a large collection would seem to have freed nothing
  // By the time that the spared keys have come up so often, any other would have.
  for (std::size_t tries = 0; tries <= Slot::kHeatOfHit * spared_ids.size(); ++tries) {
    const auto [db, slot] = hand_.next(databases_, when_full_ == WhenFull::EvictExpiring);
    if (!slot) return false;
    const Record victim = record_at(db, slot);
    const Key key(db, victim.key());
    if (std::ranges::find(spared_ids, key.id()) != spared_ids.end()) {
      slot.warm();
      continue;
    }
    const bool is_due = victim.deadline() < now_;
    ++(is_due ? counters_.expired : counters_.evicted);
    remove(key, slot, is_due ? Change::Cause::Deadline : Change::Cause::Eviction);
    if (backlog_ != nullptr) backlog_->end_frame();
    return true;
  }
  return false;
}

bool Store::promotable() const {
  static const bool allowed = allows_huge_pages();
  if (!allowed) return false;
  return memory_.pages().promotable() || forest_.heap().promotable() ||
         std::ranges::any_of(databases_, [](const auto& database) {
           return database && (database->heap().promotable() || database->index().heap().promotable());
         });
}

void Store::promote() {
  for (const auto& database : databases_) {
    if (!database) continue;
    if (database->index().heap().promotable()) return database->index().heap().promote_one();
    if (database->heap().promotable()) return database->heap().promote_one();
  }
  forest_.heap().promotable() ? forest_.heap().promote_one() : memory_.pages().promote_one();
}

bool Store::free_some_flushed() {
  if (!has_flushed()) return false;
  if (forest_.has_dead()) {
    forest_.free_some();
  } else if (flushed_.back().database->dismantle(kFreedBytesPerStep)) {
    flushed_.pop_back();
  }
  return true;
}

}  // namespace miftah
