#pragma once

#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "test/durability/shim/trace.hpp"

namespace miftah::test {

struct Event {
  using Kind = EventHeader::Kind;

  Kind kind;
  uint64_t number;
  std::string name;
  std::string bytes;
};

// The whole events that the shim has recorded so far.
std::vector<Event> read_trace(const std::filesystem::path& trace);

// A model of a disk that promises as little as Linux does. A sync covers what was done to that one file or
// directory before it began, from the time when it succeeds. No later sync covers the pages that a failed one
// did, because the kernel marks them clean.
class Disk {
 public:
  // The event must outlive the model.
  void apply(const Event& event);

  // Fills `directory` with what a power cut could leave now. Each page and each change to the directory that
  // is not yet synced survives with probability `luck`: 1 is a killed process, 0 the worst case for a
  // promise.
  void cut_power(const std::filesystem::path& directory, double luck, std::mt19937& random) const;

 private:
  using Entries = std::map<std::string, size_t>;  // from name to index in files_

  struct Change {
    const Event* event;
    size_t time;
    size_t file;
  };
  struct File {
    std::string synced;
    std::string cached;
    std::vector<Change> unsynced;
  };
  struct Sync {
    size_t file;
    size_t began;
  };

  static void change_entries(Entries& entries, const Change& change);
  static std::string surviving_bytes(const File& file, double luck, std::mt19937& random);
  void finish(const Sync& sync, bool succeeded);

  static constexpr size_t kDirectory = 0;
  std::vector<File> files_{1};
  Entries entries_{{"", kDirectory}};
  Entries synced_entries_;
  std::map<uint64_t, Sync> syncs_;
  size_t time_ = 0;
};

}  // namespace miftah::test
