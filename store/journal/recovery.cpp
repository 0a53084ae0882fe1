#include "store/journal/recovery.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <fstream>

#include "store/collections/intake.hpp"
#include "store/journal/compactor.hpp"
#include "store/journal/replay.hpp"

namespace miftah {
namespace {

namespace fs = std::filesystem;

// The same keys take a little more or less under another hash seed, and must still fit the same limit.
std::size_t replay_ceiling(const Memory& memory) {
  return memory.ceiling() + memory.limit / 16;
}

[[noreturn]] void refuse_for_memory(const Memory& memory, std::string_view bound) {
  Memory needed(memory.limit / kMiB * kMiB);
  needed.fixed = memory.fixed;
  while (needed.ceiling() < memory.stored()) needed.limit += kMiB;
  throw std::runtime_error(
      fmt::format("the journal's data needs {} --maxmemory {}mb, but the limit is {}mb; "
                  "raise it, or pass --evict to drop keys",
                  bound, needed.limit / kMiB + 1, memory.limit / kMiB));
}

// Without eviction the limit is lifted meanwhile, since a log's past may have held more than its end does.
void load_store(const Directory& directory, const Survey& survey, Store& store, const Recovery& recovery) {
  Memory& memory = store.memory();
  const std::size_t limit = memory.limit;
  const std::size_t ceiling = replay_ceiling(memory);
  const auto make_room = [&] {
    return store.free_some_flushed() || (store.when_full() == WhenFull::Evict && store.evict_one());
  };
  Intake intake(store);
  Applier applier(store, &intake);
  const auto apply_somehow = [&](const Change& change, const Key& key) {
    for (;;) {
      try {
        return applier.apply(change, key);
      } catch (const NoRoom& shortage) {
        if (shortage.bytes < memory.ceiling() && make_room()) continue;
        if (memory.limit >= recovery.machine_limit) throw;
        memory.limit = recovery.machine_limit;
      }
    }
  };
  try {
    replay(directory, survey, {{survey.first_file, 0}, survey.whole_until()}, store, recovery.progress,
           [&](const Change& change, const Key& key) {
             apply_somehow(change, key);
             while (memory.stored() > ceiling && make_room()) continue;
           });
  } catch (const NoRoom&) {
    memory.limit = limit;
    refuse_for_memory(memory, "more than");
  }
  memory.limit = limit;
  applier.finish();
}

// Keys that are past their deadline need no room.
void check_fit(Store& store) {
  const Memory& memory = store.memory();
  if (memory.stored() <= replay_ceiling(memory)) return;
  while (store.earliest_deadline() < store.now()) store.sweep();
  while (store.free_some_flushed()) continue;
  // Only now is it known which keys have a deadline.
  const bool evicts = store.when_full() == WhenFull::EvictExpiring;
  while (evicts && memory.stored() > replay_ceiling(memory) && store.evict_one()) continue;
  if (memory.stored() > replay_ceiling(memory)) refuse_for_memory(memory, "about");
}

// A journal that lacks its end looks like one that crashed, so a backup says how large it is.
void check_backup(const Directory& directory, const Survey& survey) {
  std::ifstream note(directory.backup_note());
  std::size_t noted = 0;
  if (!note) return;
  if (note >> noted && noted == survey.bytes) {
    if (!survey.has_damage) return;
    throw std::runtime_error(
        fmt::format("this copy of a backup is damaged; copy it again, or delete {} to start anyway",
                    directory.backup_note().string()));
  }
  throw std::runtime_error(
      fmt::format("this copy of a backup holds {} bytes, but {} says {}; copy it again, or delete that file "
                  "to start anyway",
                  survey.bytes, directory.backup_note().string(), noted));
}

void mention_redis_files(const Directory& directory) {
  for (const fs::path& path : fs::directory_iterator(directory.path())) {
    if (path.extension() != ".rdb" && path.extension() != ".aof" && path.filename() != "appendonlydir")
      continue;
    spdlog::warn(
        "{} is not read; to bring its keys in, load it in Redis, then run the importer (see docs/clients.md)",
        path.string());
  }
}

// Only the latest tail is kept, or a server that crashes again and again would fill the disk.
void remove_earlier_tails(const Directory& directory) {
  for (const fs::path& path : fs::directory_iterator(directory.path())) {
    const bool is_torn = path.extension().string().starts_with(".torn");
    if (is_torn && path.stem().extension() == ".journal") fs::remove(path);
  }
}

void set_aside_after(Position end, const Directory& directory, const Survey& survey) {
  std::size_t torn_bytes = 0;
  for (const auto& [file, size] : survey.sizes) {
    const std::size_t kept = file == end.file ? end.offset : 0;
    if (file < end.file || (kept > 0 && kept == size)) continue;
    const fs::path path = directory.path_of(file);
    if (torn_bytes == 0 && size > kept) remove_earlier_tails(directory);
    torn_bytes += size - kept;
    if (size == 0) {
      fs::remove(path);
    } else if (kept == 0) {
      fs::rename(path, path.string() + ".torn");
    } else {
      // Nothing in the tail was promised, so a disk too full for its copy must not stop the start.
      std::error_code ignored;
      fs::copy_file(path, path.string() + ".torn", ignored);
      fs::resize_file(path, kept);
    }
  }
  if (torn_bytes == 0) return;
  spdlog::warn("trimmed a torn tail of {} bytes from offset {} of {}, and set it aside as *.torn", torn_bytes,
               end.offset, directory.path_of(end.file).string());
}

// After a failed sync the page cache can hold bytes that no later sync would write, so they are rewritten.
void secure(const Directory& directory, Position unsynced) {
  FileReader reader(directory, unsynced.file);
  const Descriptor file = directory.open(unsynced.file, O_WRONLY);
  bool written = static_cast<bool>(file);
  for (std::size_t offset = unsynced.offset; written && offset < reader.size(); offset += kMaxChangeValue) {
    written = write_at(file, reader.read(offset, kMaxChangeValue), offset);
  }
  require(written && ::fdatasync(file.get()) == 0,
          "cannot sync " + directory.path_of(unsynced.file).string());
}

}  // namespace

std::unique_ptr<Journal> recover(Directory& directory, Store& store, const Recovery& recovery) {
  const Survey survey(directory, recovery.progress);
  const Position end = survey.whole_until();
  check_backup(directory, survey);
  if (survey.corrupt()) {
    const std::string fault = survey.sizes.contains(end.file) ? "is damaged at" : "is missing, from";
    throw std::runtime_error(fmt::format("{} {} offset {}; restore a backup, or run with --repair",
                                         directory.path_of(end.file).string(), fault, end.offset));
  }
  load_store(directory, survey, store, recovery);
  store.set_time(std::max<std::int64_t>(static_cast<std::int64_t>(recovery.now) + store.clock_offset(), 0));
  check_fit(store);

  if (survey.sizes.empty()) {
    mention_redis_files(directory);
  } else if (fs::remove(directory.backup_note())) {
    sync_path(directory.path());  // the note must not outlast the sizes that it describes
  } else if (survey.sizes.rbegin()->first < end.file) {
    spdlog::warn(
        "the journal ends where {} should begin; unless the server crashed just then, newer files are "
        "missing",
        directory.path_of(end.file).string());
  }
  set_aside_after(end, directory, survey);
  for (const auto& [file, size] : survey.sizes) {
    if (file < survey.synced.file || Position{file, 0} >= end) continue;
    secure(directory, {file, file == survey.synced.file ? survey.synced.offset : 0});
  }
  sync_path(directory.path());

  const bool older_format = end.offset > 0 && survey.versions.at(end.file) < kFormatVersion;
  auto journal =
      std::make_unique<Journal>(directory, Tail{end, end, survey.first_file, older_format}, recovery.fsync);
  store.record_to(journal.get());
  // The log does not say that these keys are gone, so it must be replaced, or they could come back.
  if (store.counters().evicted + store.counters().expired > 0) {
    store.note_inexact_offset();
    spdlog::warn("dropped {} keys to fit --maxmemory", store.counters().evicted + store.counters().expired);
    if (!Compactor(store, *journal).run_to_end()) throw std::runtime_error("cannot rewrite the journal");
  }
  return journal;
}

}  // namespace miftah
