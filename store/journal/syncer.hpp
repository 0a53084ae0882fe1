#pragma once

#include <libaio.h>

#include <optional>

#include "store/journal/directory.hpp"

namespace miftah {

// Syncs a run of files without blocking and without a thread, through Linux's native AIO.
class Syncer {
 public:
  explicit Syncer(const Directory& directory);
  Syncer(const Syncer&) = delete;
  Syncer& operator=(const Syncer&) = delete;
  ~Syncer();

  // Readable when collect() has something to do.
  int event() const { return event_.get(); }

  // Covers what has been written to the files from `first` up to but not including `end`.
  void start(FileNumber first, FileNumber end, bool with_directory);
  // The sync's errno, 0 for success; or none while it is still under way.
  std::optional<int> collect();

  // Closes a file that has been removed. Whoever closes it last must wait while its blocks are freed, so it
  // is first handed to the kernel with a sync whose outcome does not matter.
  void release(Descriptor removed);
  bool releasing() const { return releases_ > 0; }

 private:
  void submit_files();
  void sync(int descriptor, bool data_only);
  bool submit(iocb& request, int descriptor, bool data_only);

  const Directory& directory_;
  Descriptor event_;
  io_context* context_ = nullptr;
  FileNumber next_ = 0;
  FileNumber end_ = 0;
  int in_flight_ = 0;
  int error_ = 0;
  iocb release_request_{};  // its address tells its events from the others
  int releases_ = 0;
};

}  // namespace miftah
