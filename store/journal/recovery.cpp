#include "store/journal/recovery.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include "store/journal/compactor.hpp"
#include "store/journal/replay.hpp"

namespace miftah {
namespace {

namespace fs = std::filesystem;

// The same keys take a little more or less under another hash seed, and must still fit the same limit.
std::size_t replay_ceiling(const Memory& memory) {
  return memory.ceiling() + memory.limit / 16;
}

[[noreturn]] void refuse_for_memory(Memory needed, std::string_view bound) {
  const std::size_t given = needed.limit;
  for (needed.limit = given / kMiB * kMiB; needed.ceiling() < needed.stored;) needed.limit += kMiB;
  throw std::runtime_error(
      fmt::format("the journal's data needs {} --maxmemory {}mb, but the limit is {}mb; "
                  "raise it, or pass --evict to drop keys",
                  bound, needed.limit / kMiB + 1, given / kMiB));
}

void load_store(const Directory& directory, Survey::Run run, Store& store, const Recovery& recovery) {
  Memory& memory = store.memory();
  replay(directory, run, store, recovery.progress, [&](const Change& change, const Key& key) {
    apply(change, key, store);
    if (!memory.fits(0)) memory.free_idle_for(0);
    if (memory.stored <= replay_ceiling(memory)) return;
    while (store.free_some_flushed()) continue;
    if (memory.largest_may_be_gone) store.find_largest();
    if (store.evicts() && memory.stored > replay_ceiling(memory)) {
      std::ignore = store.admit({.growth = 1}, Key());
    }
    if (memory.used() > std::max(memory.limit, recovery.machine_limit)) {
      refuse_for_memory(memory, "more than");
    }
  });
  store.find_largest();
}

// Keys that are past their deadline need no room.
void check_fit(Store& store) {
  const Memory& memory = store.memory();
  if (memory.stored <= replay_ceiling(memory)) return;
  while (store.earliest_deadline() < store.now()) store.sweep();
  store.find_largest();
  if (memory.stored > replay_ceiling(memory)) refuse_for_memory(memory, "about");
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
  const std::string contents(MappedFile(directory, unsynced.file).bytes());
  const Descriptor file = directory.open(unsynced.file, O_WRONLY);
  require(file &&
              write_at(file, std::string_view(contents).substr(std::min(unsynced.offset, contents.size())),
                       unsynced.offset) &&
              ::fdatasync(file.get()) == 0,
          "cannot sync " + directory.path_of(unsynced.file).string());
}

}  // namespace

std::unique_ptr<Journal> recover(const Directory& directory, Store& store, const Recovery& recovery) {
  const Survey survey(directory, recovery.progress);
  const Position end = survey.whole_until();
  if (survey.corrupt()) {
    const std::string fault = survey.sizes.contains(end.file) ? "is damaged at" : "is missing, from";
    throw std::runtime_error(fmt::format("{} {} offset {}; restore a backup, or run with --repair",
                                         directory.path_of(end.file).string(), fault, end.offset));
  }
  load_store(directory, {{survey.first_file, 0}, end}, store, recovery);
  store.set_time(recovery.now);
  check_fit(store);

  if (!survey.sizes.empty() && survey.sizes.rbegin()->first < end.file) {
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

  auto journal = std::make_unique<Journal>(directory, Tail{end, end, survey.first_file}, recovery.fsync);
  store.record_to(journal.get());
  // The log does not say that these keys are gone, so it must be replaced, or they could come back.
  if (store.counters().evicted + store.counters().expired > 0) {
    spdlog::warn("dropped {} keys to fit --maxmemory", store.counters().evicted + store.counters().expired);
    if (!Compactor(store, *journal).run_to_end()) throw std::runtime_error("cannot rewrite the journal");
  }
  return journal;
}

}  // namespace miftah
