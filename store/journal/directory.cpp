#include "store/journal/directory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <charconv>

namespace miftah {
namespace {

namespace fs = std::filesystem;

// Syncs each parent too: a journal is no more durable than the entry of its directory.
void create_private(const fs::path& path) {
  std::error_code ignored;
  if (fs::exists(path, ignored) || !path.has_relative_path()) return;
  create_private(path.parent_path());
  require(::mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST,
          "cannot create the directory " + path.string());
  sync_path(path.parent_path());
}

ino_t inode_at(const fs::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

}  // namespace

Directory::Directory(fs::path path) : path_(std::move(path)) {
  create_private(fs::absolute(path_));
  // Version 0.1.0 locks only the directory itself.
  descriptor_ = open_locked(AT_FDCWD, path_.c_str(), O_RDONLY | O_DIRECTORY);
  require(::access(path_.c_str(), W_OK | X_OK) == 0, failure());
  place_ = fs::canonical(path_);
  lock_file();
  can_sync_ = sync() || errno != EINVAL;
}

Descriptor Directory::open_locked(int parent, const char* name, int flags) const {
  Descriptor opened(::openat(parent, name, flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (opened && ::flock(opened.get(), LOCK_EX | LOCK_NB) == 0) return opened;
  require(errno == EWOULDBLOCK, failure());
  throw std::runtime_error(failure() + ": it is in use by another server");
}

// NFS shows other hosts only the locks on files, and takes an exclusive one only on a file open for writing.
void Directory::lock_file() {
  lock_ = open_locked(descriptor(), kLockName, O_WRONLY | O_CREAT);
}

void Directory::restore() {
  if (inode_at(place_) == inode_of(descriptor_)) {
    if (inode_at(place_ / kLockName) != inode_of(lock_)) lock_file();
    return;
  }
  Directory fresh(place_);
  if (!fresh.list().empty()) throw std::runtime_error(failure() + ": it now holds another journal");
  *this = std::move(fresh);
}

std::string Directory::name_of(FileNumber file) {
  return fmt::format("{:010}.journal", file);
}

FileNumber Directory::number_of(std::string_view name) {
  FileNumber file = 0;
  std::from_chars(name.data(), name.data() + name.size(), file);
  return name == name_of(file) ? file : 0;
}

ino_t Directory::inode_named(FileNumber file) const {
  return inode_at(place_ / name_of(file));
}

ino_t inode_of(const Descriptor& file) {
  struct stat status{};
  return ::fstat(file.get(), &status) == 0 ? status.st_ino : 0;
}

std::map<FileNumber, std::size_t> Directory::list() const {
  std::map<FileNumber, std::size_t> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    if (const FileNumber file = number_of(entry.path().filename().native())) files[file] = entry.file_size();
  }
  return files;
}

Descriptor Directory::open(FileNumber file, int flags) const {
  return Descriptor(::openat(descriptor(), name_of(file).c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

bool Directory::remove(FileNumber file) const {
  return ::unlinkat(descriptor(), name_of(file).c_str(), 0) == 0 || errno == ENOENT;
}

bool Directory::sync() const {
  return !can_sync_ || ::fsync(descriptor()) == 0;
}

// No sound file comes near twice the usual size, so whatever lies beyond is damage that need not be read.
FileReader::FileReader(const Directory& directory, FileNumber file)
    : failure_("cannot read " + directory.path_of(file).string()), file_(directory.open(file, O_RDONLY)) {
  require(static_cast<bool>(file_), failure_);
  size_ = std::min<std::size_t>(fs::file_size(directory.path_of(file)), 2 * kFileBytes);
}

std::string_view FileReader::read(std::size_t offset, std::size_t bytes) {
  constexpr std::size_t kWindow = 256 * kKiB;
  if (offset >= size_) return {};
  bytes = std::min(bytes, size_ - offset);
  if (offset < window_offset_ || offset + bytes > window_offset_ + window_.size()) {
    window_offset_ = offset;
    window_.resize(std::min(std::max(bytes, kWindow), size_ - offset));
    require(::pread(file_.get(), window_.data(), window_.size(), static_cast<off_t>(offset)) ==
                std::ssize(window_),
            failure_);
  }
  return std::string_view(window_).substr(offset - window_offset_, bytes);
}

// A short write is followed by another, which either finishes or says why it cannot.
bool write_at(const Descriptor& file, std::string_view bytes, std::uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t wrote = ::pwrite(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (wrote <= 0) return false;
    bytes.remove_prefix(wrote);
    offset += wrote;
  }
  return true;
}

void sync_path(const fs::path& path) {
  const Descriptor opened(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  require(opened && (::fsync(opened.get()) == 0 || errno == EINVAL), "cannot sync " + path.string());
}

}  // namespace miftah
