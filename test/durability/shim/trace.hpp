#pragma once

// What the shim, inside the server, shares with the tests. They meet in one directory.

#include <cstdint>
#include <string>

namespace miftah::test {

constexpr const char* kShimVariable = "DISK_SHIM";

// Calls on this subdirectory and the files in it are traced, and can be made to fail.
constexpr const char* kShimData = "/data";
// Events are appended here, if the file exists when the server starts.
constexpr const char* kShimTrace = "/trace";
// Stands in for /sys/fs/cgroup, if it exists.
constexpr const char* kShimCgroup = "/cgroup";
// Holds the seed that spaces the failures of Fault::NoMemory.
constexpr const char* kShimSeed = "/seed";
// Gains a byte for each of those failures.
constexpr const char* kShimShortages = "/shortages";

// A fault is in force while its file exists.
enum class Fault {
  DiskFull,     // a write stores half of its bytes and fails, and no file can be created
  FailedSync,   // every sync reports EIO
  SkippedSync,  // a sync in place returns at once, which saves time where no power is cut
  NoAio,        // io_setup fails
  NoIpv6,       // no IPv6 socket can be made
  StopOnOpen,   // SIGTERM arrives as a journal file is opened
  NoMemory,     // now and then a booking of memory fails
  LostWrite,    // writes to the first file fail late, which only a sync of the descriptor that wrote reports
  NoDirectorySync,  // a sync of the directory reports EINVAL
  NoInotify,        // no inotify instance can be made
};

inline std::string fault_file(Fault fault) {
  return "/fault-" + std::to_string(static_cast<int>(fault));
}

// In the trace, each is followed by its name and its bytes. The directory's own name is empty.
struct EventHeader {
  enum class Kind : uint64_t {
    Create,
    Write,     // `number` is the offset
    Truncate,  // `number` is the new size
    Unlink,
    SyncBegin,  // `number` pairs it with its outcome
    SyncDone,
    SyncFailed,
    Send,  // the bytes went to a client
  };

  Kind kind;
  uint64_t number;
  uint64_t name_size;
  uint64_t bytes_size;
};

}  // namespace miftah::test
