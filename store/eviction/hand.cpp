#include "store/eviction/hand.hpp"

namespace miftah {
namespace {

// Among this many keys the coldest goes even if none is cold, which bounds the search.
constexpr unsigned kPatience = 64;

void prefetch_victims(Database& database, Cursor position) {
  const Bucket& ahead = database.index().bucket_at(position, 2);
  for (unsigned slots = ahead.occupied(); slots != 0; slots &= slots - 1) {
    const unsigned index = std::countr_zero(slots);
    if (ahead.heat(index) == 0) prefetch(database.heap().at(ahead.refs[index]));
  }
  prefetch(&database.index().bucket_at(position, 4));
}

// A segment's note of its earliest deadline outlasts the key, so it is checked as the hand enters.
bool may_have_deadlines(Database& database, Cursor position) {
  Index& index = database.index();
  if (!index.may_have_deadlines(position)) return false;
  if (position > 0 && index.next_segment(position - 1) != position) return true;
  for (Cursor at = position; at < index.next_segment(position); at = index.next_bucket(at)) {
    const Bucket& bucket = index.bucket_at(at);
    for (unsigned slots = bucket.occupied(); slots != 0; slots &= slots - 1) {
      if (database.record(bucket.refs[std::countr_zero(slots)]).deadline() != kNever) return true;
    }
  }
  index.reset_earliest(position, kNever);
  return false;
}

}  // namespace

Hand::Victim Hand::next(const Databases& databases, bool only_timed) {
  Victim coldest;
  unsigned lowest_heat = Slot::kHeatOfHit + 1;
  unsigned passed = 0;
  while (const std::optional<Db> db = furthest_behind(databases, only_timed)) {
    Database& database = *databases[*db];
    Place& place = places_[*db];
    const Cursor position = place.travelled % kEndCursor;
    if (only_timed && place.slot == 0 && !may_have_deadlines(database, position)) {
      place = {.travelled = place.travelled - position + database.index().next_segment(position)};
      continue;
    }
    Bucket& bucket = database.index().bucket_at(position);
    for (unsigned slots = bucket.occupied() >> place.slot << place.slot; slots != 0; slots &= slots - 1) {
      const unsigned index = std::countr_zero(slots);
      if (++passed > kPatience && coldest.slot) return coldest;
      place.slot = index + 1;
      if (only_timed && database.record(bucket.refs[index]).deadline() == kNever) continue;
      const unsigned heat = bucket.heat(index);
      if (heat == 0) return {*db, {&bucket, index}};
      bucket.set_heat(index, heat - 1);
      if (heat < lowest_heat) {
        coldest = {*db, {&bucket, index}};
        lowest_heat = heat;
      }
    }
    prefetch_victims(database, position);
    place = {.travelled = place.travelled - position + database.index().next_bucket(position)};
  }
  return {};
}

std::optional<Db> Hand::furthest_behind(const Databases& databases, bool only_timed) {
  // Only differences are compared, so the counts may wrap around.
  const auto lead = [&](Db db) { return static_cast<std::int64_t>(places_[db].travelled - travelled_); };
  std::optional<Db> chosen;
  for (Db db = 0; db < kDatabases; ++db) {
    if (!databases[db] || (only_timed ? databases[db]->timed_keys() : databases[db]->index().size()) == 0)
      continue;
    if (lead(db) < 0) places_[db] = {.travelled = travelled_};  // it was empty when the hand came by
    if (!chosen || lead(db) < lead(*chosen)) chosen = db;
  }
  if (chosen) travelled_ = places_[*chosen].travelled;
  return chosen;
}

}  // namespace miftah
