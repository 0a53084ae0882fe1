#pragma once

#include "store/journal/syncer.hpp"

namespace miftah {

// Where the log ends, and what its next piece will say about it.
struct Tail {
  Position end;
  Position synced;
  FileNumber first_file = 1;
  bool older_format = false;  // the last file is, so the next piece must end it
};

// Appends pieces to numbered files. Failures are reported through errno.
class Writer {
 public:
  // A payload must have this much room before it, for the headers that go out in the same write.
  static constexpr std::size_t kHeadroom = kFileHeaderBytes + sizeof(PieceHeader);

  Writer(const Directory& directory, Syncer& syncer, const Tail& tail);

  [[nodiscard]] bool write(char* payload, std::size_t size, std::uint32_t flags);
  // Removes all that was written after `end`, whole pieces or not.
  [[nodiscard]] bool cut_back(Position end);
  // Hands the last file to the syncer. Each earlier one was handed over as it ended.
  void sync_last();
  // Forgets the files from `first` on that are deleted, moved or replaced, and returns one of them, or 0.
  FileNumber forget_deleted(FileNumber first);
  // Returns the file still open, so that its blocks are not freed yet.
  Descriptor remove_oldest();

  Tail& tail() { return tail_; }
  const Tail& tail() const { return tail_; }
  FileNumber oldest_file() const { return sizes_.empty() ? tail_.end.file : sizes_.begin()->first; }
  bool has(FileNumber file) const { return sizes_.contains(file); }
  std::size_t files() const { return sizes_.size(); }
  std::size_t bytes() const { return bytes_; }

 private:
  void note_size(FileNumber file, std::size_t size);
  void forget(FileNumber file);

  const Directory& directory_;
  Syncer& syncer_;
  Tail tail_;
  Descriptor current_;
  std::map<FileNumber, std::size_t> sizes_;
  std::map<FileNumber, ino_t> inodes_;
  std::size_t bytes_ = 0;
};

}  // namespace miftah
