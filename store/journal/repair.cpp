#include "store/journal/repair.hpp"

#include <fmt/format.h>

#include <unordered_set>

#include "store/journal/compactor.hpp"
#include "store/journal/replay.hpp"

namespace miftah {
namespace {

namespace fs = std::filesystem;

// Changing part of a value from before a gap could make a value that no client ever wrote, so such a key is
// dropped. Returns how many were.
std::size_t salvage(const Directory& directory, const Survey& survey, Survey::Run run, Store& store,
                    const Progress& progress) {
  using enum Change::Kind;
  std::unordered_set<std::uint64_t> set_in_run;
  std::size_t dropped = 0;
  Applier applier(store);
  replay(directory, survey, run, store, progress, [&](const Change& change, const Key& key) {
    const Key source = change.kind == Rename ? renamed_key(change) : key;
    const bool changes_part =
        change.kind == Patch || change.kind == Extend || (change.kind >= Rename && change.kind < Part);
    if (changes_part && !set_in_run.contains(source.id())) dropped += store.erase(source) ? 1 : 0;
    const bool sets =
        change.kind == Set || change.kind == Zeros || change.kind == Whole || change.kind == Rename;
    if (sets || (change.kind == Open && !store.find(key))) set_in_run.insert(key.id());
    applier.apply(change, key);
  });
  return dropped + applier.finish();
}

std::string describe_gap(Position begin, Position end) {
  return fmt::format("lost the writes from {} offset {} to {} offset {}\n", Directory::name_of(begin.file),
                     begin.offset, Directory::name_of(end.file), end.offset);
}

fs::path keep_originals(const Directory& directory, const Survey& survey) {
  fs::path folder;
  int attempt = 0;
  do {
    folder = directory.path() / fmt::format("damaged-{}", ++attempt);
  } while (!fs::create_directory(folder, directory.path()));
  for (const auto& [file, size] : survey.sizes) {
    fs::copy_file(directory.path_of(file), folder / Directory::name_of(file));
    sync_path(folder / Directory::name_of(file));
  }
  sync_path(folder);
  return folder;
}

}  // namespace

std::string repair(Directory directory, Store& store, const Progress& progress) {
  const Survey survey(directory, progress);
  if (survey.sizes.empty()) throw std::runtime_error(directory.path().string() + " holds no journal");
  if (!survey.corrupt()) return "the journal needs no repair\n";

  std::string report;
  std::size_t dropped = 0;
  Position reached{survey.first_file, 0};
  for (const Survey::Run& run : survey.runs) {
    if (run.begin != reached) report += describe_gap(reached, run.begin);
    dropped += salvage(directory, survey, run, store, progress);
    reached = run.end;
  }
  const auto& [last_file, last_size] = *survey.sizes.rbegin();
  if (reached < Position{last_file, last_size}) report += describe_gap(reached, {last_file, last_size});

  store.note_inexact_offset();
  // The copy goes after the damaged files, which count until it is whole and synced.
  const fs::path originals = keep_originals(directory, survey);
  fs::remove(directory.backup_note());
  const Position fresh{last_file + 1, 0};
  Journal journal(directory, {fresh, fresh, survey.first_file}, Fsync::EverySecond);
  if (!Compactor(store, journal).run_to_end()) throw std::runtime_error("cannot write the repaired journal");

  return report + fmt::format(
                      "salvaged {} keys, and dropped {} that were changed in part after a loss\n"
                      "a key that a lost write set or deleted is missing, or has its earlier value\n"
                      "the damaged files are kept in {}\n",
                      store.size(), dropped, originals.string());
}

}  // namespace miftah
