#pragma once

#include <libaio.h>

#include <array>
#include <optional>

#include "store/journal/directory.hpp"

namespace miftah {

// Syncs files without blocking and without a thread, through Linux's native AIO.
class Syncer {
 public:
  explicit Syncer(const Directory& directory);
  Syncer(const Syncer&) = delete;
  Syncer& operator=(const Syncer&) = delete;
  ~Syncer();

  // Readable when collect() has something to do.
  int event() const { return event_.get(); }

  // Begins to sync what has been written to a file, which may then be closed. It must be the descriptor that
  // wrote: one that is opened later may never hear of a write that failed.
  void add(const Descriptor& file) { sync(file.get(), true); }
  // Starts a sync that covers all the files added so far. The one before must have been collected.
  void start(bool with_directory);
  // The sync's errno, 0 for success; or none while it is still under way.
  std::optional<int> collect();

  // Closes a file that has been removed. Whoever closes it last must wait while its blocks are freed, so it
  // is first handed to the kernel with a sync whose outcome does not matter.
  void release(Descriptor removed);
  bool releasing() const { return releases_.in_flight > 0; }

 private:
  // Its requests share one iocb, whose address tells their events from the others.
  struct Batch {
    iocb request{};
    int in_flight = 0;
  };

  void sync(int descriptor, bool data_only);
  bool submit(Batch& batch, int descriptor, bool data_only);

  const Directory& directory_;
  Descriptor event_;
  io_context* context_ = nullptr;
  std::array<Batch, 2> syncs_;  // one takes the files that are added while the other is waited for
  Batch* adding_ = syncs_.data();
  Batch* awaited_ = nullptr;
  Batch releases_;
  int error_ = 0;
};

}  // namespace miftah
