#include "store/journal/replay.hpp"

#include <fmt/format.h>

#include <array>

#include "store/bytes.hpp"

namespace miftah {
namespace {

bool replay_piece(std::string_view payload, Store& store, const ChangeHandler& handle) {
  std::array<Change, kLookahead> changes{};
  std::array<Key, kLookahead> keys;
  while (!payload.empty()) {
    std::size_t count = 0;
    for (; count < kLookahead && !payload.empty(); ++count) {
      const std::optional<Change> change = decode(payload);
      if (!change) return false;
      changes[count] = *change;
      keys[count] = Key(change->db, change->key);
    }
    store.visit_ahead({keys.data(), count}, [&](std::size_t i) {
      handle(changes[i], keys[i]);
      return true;
    });
  }
  while (store.free_some_flushed()) continue;
  return true;
}

}  // namespace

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
        !replay_piece(reader->read(place.offset + sizeof header, header.size), store, handle)) {
      throw std::runtime_error(fmt::format("{} holds a malformed frame at offset {}",
                                           directory.path_of(place.file).string(), place.offset));
    }
    place = header.next(place);
  }
}

void apply(const Change& change, const Key& key, Store& store) {
  switch (change.kind) {
    case Change::Kind::Set: return store.set(key, change.bytes, change.deadline);
    case Change::Kind::Zeros: return store.set_zeros(key, change.number, change.deadline);
    case Change::Kind::Patch: return store.patch(key, change.number, change.bytes);
    case Change::Kind::Deadline: return store.set_deadline(key, change.deadline);
    case Change::Kind::Gone: store.erase(key); return;
    case Change::Kind::Flush: return store.flush(change.db);
  }
}

}  // namespace miftah
