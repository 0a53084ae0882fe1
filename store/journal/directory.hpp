#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "store/descriptor.hpp"
#include "store/journal/format.hpp"

namespace miftah {

// The journal's directory, locked against other servers for as long as this lives.
class Directory {
 public:
  static constexpr const char* kLockName = "lock";

  // Creates it, private to its owner, if it is missing. Throws if it is unusable or in use.
  explicit Directory(std::filesystem::path path);

  // Makes the directory and its lock again if they have been deleted or moved away. Throws if it cannot.
  void restore();

  static std::string name_of(FileNumber file);
  // 0 if that is not the name of a journal file.
  static FileNumber number_of(std::string_view name);
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path path_of(FileNumber file) const { return path_ / name_of(file); }
  // In a backup that no server has opened yet, this file holds the size of all the others.
  std::filesystem::path backup_note() const { return path_ / "0-backup-bytes"; }
  int descriptor() const { return descriptor_.get(); }
  // Some file systems have no sync for directories.
  bool can_sync() const { return can_sync_; }
  // Of the file that a server starting now would find under this number, or 0.
  ino_t inode_named(FileNumber file) const;

  // The journal's files and their sizes. For start-up: it throws.
  std::map<FileNumber, std::size_t> list() const;

  // These three report failure through errno.
  Descriptor open(FileNumber file, int flags) const;
  bool remove(FileNumber file) const;
  bool sync() const;

 private:
  std::string failure() const { return "cannot use the directory " + path_.string(); }
  Descriptor open_locked(int parent, const char* name, int flags) const;
  void lock_file();

  std::filesystem::path path_;
  std::filesystem::path place_;  // the same without links, which may come to dangle
  Descriptor descriptor_;
  Descriptor lock_;
  bool can_sync_ = true;
};

ino_t inode_of(const Descriptor& file);

// Reads a file through a window, so that start-up stays within the memory limit. For start-up: it throws.
class FileReader {
 public:
  FileReader(const Directory& directory, FileNumber file);

  std::size_t size() const { return size_; }
  // As much of these bytes as the file has. The view dies at the next call.
  std::string_view read(std::size_t offset, std::size_t bytes);

 private:
  std::string failure_;
  Descriptor file_;
  std::size_t size_;
  std::string window_;
  std::size_t window_offset_ = 0;
};

// Reports failure through errno.
[[nodiscard]] bool write_at(const Descriptor& file, std::string_view bytes, std::uint64_t offset);

// Waits until a file or a directory is on the disk. For start-up: it throws.
void sync_path(const std::filesystem::path& path);

}  // namespace miftah
