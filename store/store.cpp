#include "store/store.hpp"

#include <cstring>

#include "store/journal/journal.hpp"
#include "store/replication/backlog.hpp"

namespace miftah {

using Kind = Change::Kind;
using OldValue = Database::OldValue;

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

[[gnu::flatten]] Slot Store::locate(const Key& key, bool to_read) {
  const auto& database = databases_[key.db];
  if (!database) return {};
  const Slot slot = database->find(key);
  if (!slot) return {};
  if (database->record(slot.ref()).deadline() < now_) [[unlikely]] {
    if (to_read && !accepts_writes()) return {};  // a failing journal has no room to note that it is gone
    remove(key, slot, Change::Cause::Deadline);
    ++counters_.expired;
    return {};
  }
  if (when_full_ != WhenFull::Refuse) slot.warm();
  return slot;
}

Record Store::find(const Key& key) {
  return record_at(key.db, locate(key, true));
}

Cursor Store::walk(Db db, Cursor cursor, std::size_t wanted, Entries& found) const {
  return databases_[db] ? databases_[db]->index().walk(cursor, wanted, found) : kEndCursor;
}

Database& Store::to_change(Db db) {
  auto& database = databases_[db];
  if (!database) database = std::make_unique<Database>(memory_, undo_);
  if (undo_.active && !database->has_begun()) {
    changed_.push_back(database.get());
    database->begin();
  }
  return *database;
}

// A full store still takes a value that is no larger than the old one. Several writes are judged together,
// by keep().
Database& Store::admit(const Key& key, Slot slot, std::size_t value_size, Millis deadline) {
  const std::size_t at_most = 2 * (key.bytes.size() + value_size) + kCacheLine;
  if (!undo_.active && memory_.stored() + at_most > ceiling_) [[unlikely]] {
    const std::size_t cost = Database::cost(key.bytes.size(), value_size, deadline);
    const std::size_t growth = cost - (slot ? std::min(cost, databases_[key.db]->cost(slot.ref())) : 0);
    if (growth > 0 && memory_.stored() + growth > ceiling_) throw StoreFull(growth);
  }
  return to_change(key.db);
}

[[gnu::flatten]] void Store::set(const Key& key, std::string_view value, Millis deadline) {
  const Slot slot = locate(key);
  Database& database = admit(key, slot, value.size(), deadline);
  if (value.size() < kBlobBytes) [[likely]] {
    put_bytes(database.write(key, slot, value.size(), deadline, OldValue::Discard).body(), value);
  } else {
    database.write(key, slot, slice_of(value), deadline);
  }
  announce(key, Change::set(key.db, key.bytes, value, deadline, !slot));
}

[[gnu::noinline]] Slice Store::slice_of(std::string_view value) {
  ++counters_.long_steps;
  if (offered_ != nullptr && *offered_ && !offered_->is_stored()) {
    const std::size_t offset =
        reinterpret_cast<std::uintptr_t>(value.data()) - reinterpret_cast<std::uintptr_t>(offered_->bytes());
    const bool fills_it = offered_->size() <= round_up(value.size() + value.size() / 32, page_bytes());
    if (offset < offered_->size() && fills_it) return {Blob(offered_->run()), offset, value.size()};
  }
  Slice copy{Blob(memory_, value.size()), 0, value.size()};
  put_bytes(copy.blob.bytes(), value);
  return copy;
}

void Store::set_zeros(const Key& key, std::size_t size, Millis deadline) {
  const Slot slot = locate(key);
  Database& database = admit(key, slot, size, deadline);
  if (size < kBlobBytes) {
    std::memset(database.write(key, slot, size, deadline, OldValue::Discard).body(), 0, size);
  } else {
    const Slice zeros{Blob(memory_, size), 0, size};
    std::memset(zeros.blob.bytes(), 0, size);
    database.write(key, slot, zeros, deadline);
  }
  announce(key, {.kind = Kind::Zeros,
                 .db = key.db,
                 .creates = !slot,
                 .key = key.bytes,
                 .number = size,
                 .deadline = deadline});
}

void Store::patch(const Key& key, std::size_t offset, std::string_view bytes) {
  const Slot slot = locate(key);
  const Record old = record_at(key.db, slot);
  if (!old || !old.is_string()) return;
  const std::size_t old_size = old.value().size();
  const std::size_t size = std::max(old_size, offset + bytes.size());
  Database& database = admit(key, slot, size, old.deadline());
  char* value = nullptr;
  if (size < kBlobBytes) {
    value = database.write(key, slot, size, old.deadline(), OldValue::Keep).body();
  } else {
    const Slice slice = patchable(database, slot.ref(), offset, bytes.size());
    const bool same = old.has_blob() && &old.run() == &slice.blob.run() && size == old_size;
    if (!same) database.write(key, slot, slice, old.deadline());
    value = slice.blob.bytes() + slice.offset;
  }
  if (offset > old_size) std::memset(value + old_size, 0, offset - old_size);
  put_bytes(value + offset, bytes);
  announce(key, {.kind = Kind::Patch, .db = key.db, .key = key.bytes, .bytes = bytes, .number = offset});
}

// The record's value in a blob that has room for the patch, and that no reply is reading: its own, or a copy.
Slice Store::patchable(Database& database, Ref ref, std::size_t offset, std::size_t length) {
  const Record old = database.record(ref);
  const std::size_t old_size = old.value().size();
  const std::size_t size = std::max(old_size, offset + length);
  // A value that is appended to once will be again.
  const std::size_t roomy = size == old_size ? size : std::max(size, old_size + old_size / 16);
  if (old.has_blob() && old.run().clients == 0) {
    Slice own = old.share();
    own.size = size;
    // Extending can move the bytes that an undo would restore.
    if (own.offset + size > own.blob.size() && !undo_.active) {
      memory_.require(own.offset + roomy - own.blob.size());
      Pages::extend(own.blob.run(), own.offset + roomy);
    }
    if (own.offset + size <= own.blob.size()) {
      const bool is_new = database.is_fresh(ref) && old.run().keys == 1;
      if (undo_.active && !is_new && offset < old_size) {
        undo_.save(own.blob.bytes() + own.offset + offset, std::min(length, old_size - offset));
      }
      return own;
    }
  }
  ++counters_.long_steps;
  memory_.require(roomy);
  Slice copy{Blob::overdrawn(memory_, roomy, size > old_size && old_size >= kMiB), 0, size};
  put_bytes(copy.blob.bytes(), old.value());
  return copy;
}

void Store::set_deadline(const Key& key, Millis deadline) {
  const Slot slot = locate(key);
  if (!slot) return;
  const Record old = record_at(key.db, slot);
  Database& database = admit(key, slot, old.value().size(), deadline);
  if (old.has_blob()) {
    database.write(key, slot, old.share(), deadline);
  } else if (old.has_tree()) {
    database.write(key, slot, old.tree(), deadline);
  } else {
    database.write(key, slot, old.value().size(), deadline, OldValue::Keep, old.form());
  }
  announce(key, {.kind = Kind::Deadline, .db = key.db, .key = key.bytes, .deadline = deadline});
}

bool Store::erase(const Key& key) {
  const Slot slot = locate(key);
  if (slot) remove(key, slot, Change::Cause::Command);
  return static_cast<bool>(slot);
}

// Announces first, because the sweep and eviction pass key bytes that lie in the record.
void Store::remove(const Key& key, Slot slot, Change::Cause cause) {
  Database& database = to_change(key.db);
  announce(key, {.kind = Kind::Gone, .db = key.db, .cause = cause, .key = key.bytes});
  database.erase(key.hash, slot);
}

void Store::flush(Db db) {
  if (size(db) == 0) return;
  // A pipeline of flushes must not pile up mappings faster than they are returned.
  while (!undo_.active && flushed_.size() >= std::size_t{2} * kDatabases) free_some_flushed();
  undo_.growth -= static_cast<std::ptrdiff_t>(databases_[db]->bytes() + (undo_.active ? tree_bytes(db) : 0));
  flushed_.emplace_back().db = db;
  flushed_.back().database = std::move(databases_[db]);
  ++flushes_[db];
  ++counters_.changes;
  record({.kind = Kind::Flush, .db = db});
  if (listener_ != nullptr) listener_->note_flush(db);
}

void Store::announce(const Key& key, const Change& change) {
  ++counters_.changes;
  watches_.note_change(key, undo_.active);
  record(change);
  if (listener_ != nullptr) listener_->note_change(key, change);
}

void Store::record(const Change& change) {
  if (journal_ != nullptr) {
    journal_->append(change);
    counters_.long_steps += journal_->wants_commit() ? 1 : 0;
  }
  if (backlog_ == nullptr) return;
  const Memory::Overdraft overdraft(memory_, !has_begun());
  backlog_->add(change);
}

void Store::note_inexact_offset() {
  const std::string& offset = note(Note::Offset);
  if (!offset.empty() && !offset.ends_with(kInexact)) set_note(Note::Offset, offset + kInexact);
}

void Store::set_note(Note which, std::string_view text) {
  notes_[std::to_underlying(which)] = text;
  if (journal_ != nullptr)
    journal_->append({.kind = Kind::Note, .bytes = text, .number = std::to_underlying(which)});
}

bool Store::accepts_writes() const {
  return !is_frozen_ && (journal_ == nullptr || journal_->accepts_writes());
}

void Store::begin() {
  undo_.active = true;
  undo_.growth = 0;
  ++undo_.attempt;
  before_ = {.stored = memory_.stored(), .flushed = flushed_.size(), .expired = counters_.expired};
  if (journal_ != nullptr) journal_->begin_tentative();
  if (backlog_ != nullptr) backlog_->begin_tentative();
}

void Store::keep() {
  if (growth() > 0 && before_.stored + growth() > ceiling_ && !memory_.is_overdrawing())
    throw StoreFull(growth());
  for (Database* database : changed_) database->keep();
  if (forest_.has_begun()) forest_.keep();
  end(true);
}

void Store::undo() {
  undo_.restore();
  for (Database* database : changed_) database->undo();
  if (forest_.has_begun()) forest_.undo();
  for (; flushed_.size() > before_.flushed; flushed_.pop_back()) {
    --flushes_[flushed_.back().db];
    databases_[flushed_.back().db] = std::move(flushed_.back().database);
  }
  counters_.expired = before_.expired;
  end(false);
}

void Store::end(bool kept) {
  counters_.changes += changed_.size();
  changed_.clear();
  undo_.end();
  watches_.settle(kept);
  if (journal_ != nullptr) journal_->end_tentative(kept);
  if (backlog_ != nullptr) backlog_->end_tentative(kept);
  if (listener_ != nullptr) listener_->end_attempt(kept);
}

std::size_t Store::size() const {
  std::size_t keys = 0;
  for (Db db = 0; db < kDatabases; ++db) keys += size(db);
  return keys;
}

std::size_t Store::record_bytes() const {
  std::size_t bytes = forest_.bytes();
  for (const auto& database : databases_) bytes += database ? database->bytes() : 0;
  return bytes;
}

}  // namespace miftah
