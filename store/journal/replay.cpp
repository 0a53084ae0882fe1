#include "store/journal/replay.hpp"

#include <fmt/format.h>

#include <array>

#include "store/collections/intake.hpp"
#include "store/collections/transfer.hpp"

namespace miftah {

[[gnu::flatten]] bool for_each_change(std::string_view payload, Store& store, const ChangeHandler& handle) {
  std::array<Change, kLookahead> changes{};
  std::array<Key, kLookahead> keys;
  for (std::string_view last_key; !payload.empty();) {
    std::size_t count = 0;
    for (; count < kLookahead && !payload.empty(); ++count) {
      Change& change = changes[count];
      if (!decode(payload, last_key, change)) return false;
      last_key = change.key;
      std::construct_at(&keys[count], change.db, change.key);
    }
    store.visit_ahead({keys.data(), count}, [&](std::size_t i) {
      handle(changes[i], keys[i]);
      return true;
    });
  }
  return true;
}

void replay(const Directory& directory, const Survey& survey, Survey::Run run, Store& store,
            const Progress& progress, const ChangeHandler& handle) {
  std::unique_ptr<FileReader> reader;
  FileNumber open_file = 0;
  for (Position place = run.begin; place < run.end;) {
    if (const auto abandoned = survey.abandoned.find(place); abandoned != survey.abandoned.end()) {
      place = abandoned->second;
      continue;
    }
    if (std::exchange(open_file, place.file) != place.file) {
      progress("replaying", (place.file - run.begin.file) * kFileBytes,
               (run.end.file - run.begin.file) * kFileBytes + run.end.offset);
      reader.reset();
      reader = std::make_unique<FileReader>(directory, place.file);
      place.offset = std::max<std::uint64_t>(place.offset, kFileHeaderBytes);
    }
    const std::string_view rest = reader->read(place.offset, sizeof(PieceHeader));
    const auto header = rest.size() >= sizeof(PieceHeader) ? load<PieceHeader>(rest.data()) : PieceHeader{};
    if (!header.sound_at(place) ||
        !for_each_change(reader->read(place.offset + sizeof header, header.size), store, handle)) {
      throw std::runtime_error(fmt::format("{} holds a malformed frame at offset {}",
                                           directory.path_of(place.file).string(), place.offset));
    }
    while (store.free_some_flushed()) continue;
    place = header.next(place);
  }
}

void Applier::apply(const Change& change, const Key& key) {
  is_past_offset_ = change.kind != Change::Kind::Note ||
                    (is_past_offset_ && change.number != std::to_underlying(Note::Offset));
  if (intake_ != nullptr && intake_->holds_any()) intake_->make_way_for(change, key);
  switch (change.kind) {
    case Change::Kind::Set: return store_.set(key, change.bytes, change.deadline);
    case Change::Kind::Zeros: return store_.set_zeros(key, change.number, change.deadline);
    case Change::Kind::Patch: return store_.patch(key, change.number, change.bytes);
    case Change::Kind::Deadline: return store_.set_deadline(key, change.deadline);
    case Change::Kind::Gone: store_.erase(key); return;
    case Change::Kind::Flush: return store_.flush(change.db);
    case Change::Kind::Note: return store_.set_note(static_cast<Note>(change.number % kNotes), change.bytes);
    case Change::Kind::Part: return (change.number == 0 ? field_ : bytes_).append(change.bytes);
    case Change::Kind::Rename: {
      const Key from = renamed_key(change);
      return store_.find(from) ? store_.rename(from, key) : void(store_.erase(key));
    }
    default: break;
  }
  Change whole = change;
  if (!field_.empty()) whole.field = field_.view();
  if (!bytes_.empty()) whole.bytes = bytes_.view();
  const bool is_held = intake_ != nullptr && intake_->try_hold(whole, key);
  if (!is_held && !apply_to_collection(whole, key, store_))
    throw std::runtime_error("the journal holds a malformed collection");
  field_.release();
  bytes_.release();
}

std::size_t Applier::finish() {
  if (is_past_offset_) store_.note_inexact_offset();
  return drop_partial_collections(store_);
}

}  // namespace miftah
