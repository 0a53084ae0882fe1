#include "store/journal/writer.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>

#include <cstring>

#include "store/bytes.hpp"

namespace miftah {

Writer::Writer(const Directory& directory, Syncer& syncer, const Tail& tail)
    : directory_(directory), syncer_(syncer), tail_(tail) {
  for (const auto& [file, size] : directory.list()) {
    note_size(file, size);
    inodes_[file] = directory.inode_named(file);
  }
}

bool Writer::write(char* payload, std::size_t size, std::uint32_t flags) {
  const auto [file, offset] = tail_.end;
  if (!current_) current_ = directory_.open(file, O_WRONLY | O_CREAT);
  if (!current_) return false;
  if (offset == 0) inodes_[file] = inode_of(current_);
  note_size(file, offset);

  const Position place{file, std::max<std::uint64_t>(offset, kFileHeaderBytes)};
  const bool ends_file = place.offset + size >= kFileBytes || tail_.older_format;
  PieceHeader header{.flags = flags | (ends_file ? PieceHeader::kEndsFile : 0U),
                     .first_file = tail_.first_file,
                     .synced_file = tail_.synced.file,
                     .synced_offset = tail_.synced.offset};
  header.seal(place, {payload, size});
  char* start = payload - sizeof header;
  put(start, header);
  if (offset == 0) {
    start -= kFileHeaderBytes;
    put(put_bytes(start, kMagic), kFormatVersion);
  }

  const std::size_t total = payload + size - start;
  if (!write_at(current_, {start, total}, offset)) return false;
  note_size(file, offset + total);
  tail_.end = header.next(place);
  tail_.older_format = false;
  if (tail_.end.file != file) syncer_.add(std::exchange(current_, Descriptor()));
  return true;
}

void Writer::sync_last() {
  if (current_) syncer_.add(current_);
}

FileNumber Writer::forget_deleted(FileNumber first) {
  FileNumber deleted = 0;
  for (auto next = sizes_.lower_bound(first); next != sizes_.end();) {
    const FileNumber file = next++->first;
    if (directory_.inode_named(file) == inodes_[file]) continue;
    forget(file);
    deleted = file;
  }
  return deleted;
}

bool Writer::cut_back(Position end) {
  const auto [file, offset] = end;
  if (file != tail_.end.file || offset == 0) current_ = Descriptor();
  tail_.end = end;
  while (!sizes_.empty() && Position{sizes_.rbegin()->first, 0} >= end) {
    if (!directory_.remove(sizes_.rbegin()->first)) return false;
    forget(sizes_.rbegin()->first);
  }
  if (offset > 0) {
    if (!current_) current_ = directory_.open(file, O_WRONLY);
    if (!current_ || ::ftruncate(current_.get(), static_cast<off_t>(offset)) != 0) return false;
    note_size(file, offset);
  }
  // Or a power cut could bring back a removed file in place of a new one with the same number.
  return directory_.sync();
}

Descriptor Writer::remove_oldest() {
  const FileNumber file = oldest_file();
  Descriptor removed = directory_.open(file, O_WRONLY);
  if (!directory_.remove(file)) {
    spdlog::warn("cannot remove the obsolete {}: {}", directory_.path_of(file).string(),
                 std::strerror(errno));
  }
  forget(file);
  return removed;
}

void Writer::note_size(FileNumber file, std::size_t size) {
  bytes_ += size - std::exchange(sizes_[file], size);
}

void Writer::forget(FileNumber file) {
  note_size(file, 0);
  sizes_.erase(file);
  inodes_.erase(file);
}

}  // namespace miftah
