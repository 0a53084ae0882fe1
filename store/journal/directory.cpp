#include "store/journal/directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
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

}  // namespace

Directory::Directory(fs::path path) : path_(std::move(path)) {
  create_private(fs::absolute(path_));
  const std::string failure = "cannot use the directory " + path_.string();
  descriptor_ = Descriptor(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  require(descriptor_ && ::access(path_.c_str(), W_OK | X_OK) == 0, failure);
  if (::flock(descriptor(), LOCK_EX | LOCK_NB) != 0) {
    require(errno == EWOULDBLOCK, failure);
    throw std::runtime_error(failure + ": it is in use by another server");
  }
}

std::string Directory::name_of(FileNumber file) {
  return fmt::format("{:010}.journal", file);
}

std::map<FileNumber, std::size_t> Directory::list() const {
  std::map<FileNumber, std::size_t> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const std::string name = entry.path().filename();
    FileNumber file = 0;
    std::from_chars(name.data(), name.data() + name.size(), file);
    if (file > 0 && name == name_of(file)) files[file] = entry.file_size();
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
  return ::fsync(descriptor()) == 0;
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
  require(opened && ::fsync(opened.get()) == 0, "cannot sync " + path.string());
}

}  // namespace miftah
