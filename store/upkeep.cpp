// The part of Store that runs between requests.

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

    std::vector<Seen> keys;
    index.walk(*segment, kEndCursor, keys);
    std::vector<Hash> due;
    std::size_t due_bytes = 0;
    Millis earliest = kNever;
    for (const Seen& key : keys) {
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
      remove(Key(sweep_db_, database.record(slot.ref()).key(), hash), slot);
    }
    counters_.expired += due.size();
    return {.productive = cut_short || due.size() * 4 >= keys.size()};
  }
  sweep_db_ = 0;
  return {.round_ended = true};
}

bool Store::promotable() const {
  return std::any_of(databases_.begin(), databases_.end(), [](const auto& database) {
    return database && (database->heap().promotable() || database->index().heap().promotable());
  });
}

void Store::promote() {
  for (const auto& database : databases_) {
    if (!database) continue;
    if (database->index().heap().promotable()) return database->index().heap().promote_one();
    if (database->heap().promotable()) return database->heap().promote_one();
  }
}

bool Store::free_some_flushed() {
  if (flushed_.empty()) return false;
  Database& last = *flushed_.back();
  if (last.heap().dismantle(kFreedBytesPerStep) && last.index().heap().dismantle(kFreedBytesPerStep)) {
    flushed_.pop_back();
  }
  return true;
}

}  // namespace miftah
