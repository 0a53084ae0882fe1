#include "store/store.hpp"

#include <cstring>

#include "store/journal/journal.hpp"

namespace miftah {

using Kind = Change::Kind;

// A prefetch holds the processor up while its address is translated. So these two find a group's addresses
// first and then ask for them back to back, and the waits overlap.

void Store::prefetch_buckets(std::span<const Key> keys) const {
  std::array<const Bucket*, kPrefetchGroup> buckets;
  std::size_t count = 0;
  for (const Key& key : keys) {
    if (const auto& database = databases_[key.db]) buckets[count++] = &database->index().home(key.hash);
  }
  for (const Bucket* bucket : std::span(buckets).first(count)) prefetch(bucket);
}

void Store::prefetch_records(std::span<const Key> keys) const {
  struct Extent {
    const char* first;
    std::size_t size;
  };
  std::array<Extent, kPrefetchGroup * Bucket::kSlots> records;
  std::size_t count = 0;
  for (const Key& key : keys) {
    const auto& database = databases_[key.db];
    if (!database) continue;
    database->index().for_each_candidate(key.hash, [&](Ref ref) {
      records[count++] = {database->heap().at(ref), database->heap().slot_size(ref)};
    });
  }
  for (const Extent& record : std::span(records).first(count)) prefetch(record.first);
  for (const Extent& record : std::span(records).first(count)) {
    prefetch_rest(record.first, std::min(record.size, 5 * kCacheLine));
  }
}

[[gnu::flatten]] Slot Store::locate(const Key& key) {
  const auto& database = databases_[key.db];
  if (!database) return {};
  const Slot slot = database->find(key);
  if (!slot) return {};
  if (database->record(slot.ref()).deadline() < now_) [[unlikely]] {
    remove(key, slot);
    ++counters_.expired;
    return {};
  }
  if (evicts()) slot.warm();
  return slot;
}

Record Store::find(const Key& key) {
  const Slot slot = locate(key);
  return slot ? databases_[key.db]->record(slot.ref()) : Record();
}

Cursor Store::walk(Db db, Cursor cursor, std::size_t wanted, std::vector<Seen>& seen) const {
  return databases_[db] ? databases_[db]->index().walk(cursor, wanted, seen) : kEndCursor;
}

Record Store::write(const Key& key, std::size_t value_size, Millis deadline) {
  auto& database = databases_[key.db];
  if (!database) database = std::make_unique<Database>(memory_, loans_);
  return database->write(key, locate(key), value_size, deadline, Database::OldValue::Discard);
}

[[gnu::flatten]] void Store::set(const Key& key, std::string_view value, Millis deadline) {
  put_cold(write(key, value.size(), deadline).value_bytes(), value);
  announce(key, Change::set(key.db, key.bytes, value, deadline));
}

void Store::set_zeros(const Key& key, std::size_t size, Millis deadline) {
  std::memset(write(key, size, deadline).value_bytes(), 0, size);
  announce(key, {.kind = Kind::Zeros, .db = key.db, .key = key.bytes, .number = size, .deadline = deadline});
}

void Store::patch(const Key& key, std::size_t offset, std::string_view bytes) {
  const Slot slot = locate(key);
  if (!slot) return;
  Database& database = *databases_[key.db];
  const Record old = database.record(slot.ref());
  const std::size_t old_size = old.value().size();
  if (offset < old_size) loans_.recall(old.value());

  const std::size_t size = std::max(old_size, offset + bytes.size());
  char* value = database.write(key, slot, size, old.deadline(), Database::OldValue::Keep).value_bytes();
  if (offset > old_size) std::memset(value + old_size, 0, offset - old_size);
  put_bytes(value + offset, bytes);
  announce(key, {.kind = Kind::Patch, .db = key.db, .key = key.bytes, .bytes = bytes, .number = offset});
}

void Store::set_deadline(const Key& key, Millis deadline) {
  const Slot slot = locate(key);
  if (!slot) return;
  Database& database = *databases_[key.db];
  database.write(key, slot, database.record(slot.ref()).value().size(), deadline, Database::OldValue::Keep);
  announce(key, {.kind = Kind::Deadline, .db = key.db, .key = key.bytes, .deadline = deadline});
}

void Store::rename(const Key& from, const Key& to) {
  const Record source = find(from);
  if (!source || from.bytes == to.bytes) return;
  const Record target = write(to, source.value().size(), source.deadline());
  put_bytes(target.value_bytes(), find(from).value());  // found again, since write() may have moved it
  announce(to, Change::set(to.db, to.bytes, target.value(), target.deadline()));
  erase(from);
}

bool Store::erase(const Key& key) {
  const Slot slot = locate(key);
  if (slot) remove(key, slot);
  return static_cast<bool>(slot);
}

// Announces first, because the sweep and eviction pass key bytes that lie in the record.
void Store::remove(const Key& key, Slot slot) {
  announce(key, {.kind = Kind::Gone, .db = key.db, .key = key.bytes});
  databases_[key.db]->erase(key.hash, slot);
}

void Store::flush(Db db) {
  if (size(db) == 0) return;
  loans_.recall_if([&](const char* bytes) { return databases_[db]->heap().contains(bytes); });
  ++flushes_[db];
  memory_.largest_may_be_gone = true;
  // A pipeline of flushes must not pile up mappings faster than they are returned.
  while (flushed_.size() >= std::size_t{2} * kDatabases) free_some_flushed();
  flushed_.push_back(std::move(databases_[db]));
  if (journal_ != nullptr) journal_->append({.kind = Kind::Flush, .db = db});
}

void Store::announce(const Key& key, const Change& change) {
  watches_.note_change(key);
  if (journal_ != nullptr) journal_->append(change);
}

std::size_t Store::size() const {
  std::size_t keys = 0;
  for (Db db = 0; db < kDatabases; ++db) keys += size(db);
  return keys;
}

std::size_t Store::record_bytes() const {
  std::size_t bytes = 0;
  for (const auto& database : databases_) bytes += database ? database->heap().bytes() : 0;
  return bytes;
}

}  // namespace miftah
