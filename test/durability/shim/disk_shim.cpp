// Preloaded into the server, this traces what it asks of the disk and tells its clients, and injects faults.

#include <dlfcn.h>
#include <fcntl.h>
#include <libaio.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>

#include "test/durability/shim/trace.hpp"

// The function that this library's function of the same name hides.
#define REAL(function) (reinterpret_cast<decltype(&::function)>(::dlsym(RTLD_NEXT, #function)))

namespace {

namespace fs = std::filesystem;
using namespace miftah::test;
using Kind = EventHeader::Kind;
using Name = std::optional<std::string>;

constexpr const char* kFirstFile = "0000000001.journal";

std::string shared(std::string_view entry) {
  const char* root = std::getenv(kShimVariable);
  return std::string(root == nullptr ? "/nonexistent" : root).append(entry);
}

bool in_force(Fault fault) {
  return ::access(shared(fault_file(fault)).c_str(), F_OK) == 0;
}

int fail(int error) {
  errno = error;
  return -1;
}

// Negative if nothing is traced.
int trace() {
  static const int fd = REAL(open)(shared(kShimTrace).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  return fd;
}

void record(Kind kind, const Name& name, uint64_t number = 0, std::string_view bytes = {}) {
  if (trace() < 0 || !name) return;
  const EventHeader header{kind, number, name->size(), bytes.size()};
  std::string event(reinterpret_cast<const char*>(&header), sizeof header);
  event.append(*name).append(bytes);
  if (::write(trace(), event.data(), event.size()) != std::ssize(event)) std::abort();
}

fs::path path_of(int fd) {
  std::error_code closed;
  return fs::read_symlink(fd == AT_FDCWD ? "/proc/self/cwd" : "/proc/self/fd/" + std::to_string(fd), closed);
}

// Nothing for a path that is neither the data directory nor directly in it.
Name name_of(const fs::path& path) {
  if (path == shared(kShimData)) return "";
  if (path.parent_path() == shared(kShimData)) return path.filename();
  return std::nullopt;
}

Name name_of(int fd) {
  return name_of(path_of(fd));
}

Name name_of(int directory, const char* path) {
  return name_of(path_of(directory) / path);
}

std::string redirected(std::string_view path) {
  constexpr std::string_view kCgroup = "/sys/fs/cgroup";
  if (!path.starts_with(kCgroup) || ::access(shared(kShimCgroup).c_str(), F_OK) != 0) {
    return std::string(path);
  }
  return shared(kShimCgroup).append(path.substr(kCgroup.size()));
}

int open_file(int directory, const char* path, int flags, va_list rest) {
  const mode_t mode = (flags & O_CREAT) != 0 ? va_arg(rest, mode_t) : 0;
  const Name name = name_of(directory, path);
  if (name && name->ends_with(".journal") && in_force(Fault::StopOnOpen)) ::kill(::getpid(), SIGTERM);
  const bool creates = name && (flags & O_CREAT) != 0 && ::faccessat(directory, path, F_OK, 0) != 0;
  if (creates && in_force(Fault::DiskFull)) return fail(ENOSPC);
  const int fd = REAL(openat)(directory, redirected(path).c_str(), flags, mode);
  if (fd >= 0 && (creates || (flags & O_TRUNC) != 0)) record(creates ? Kind::Create : Kind::Truncate, name);
  return fd;
}

// True if the sync is to count as done.
bool finish_sync(uint64_t id, bool succeeded) {
  const bool done = succeeded && !in_force(Fault::FailedSync);
  record(done ? Kind::SyncDone : Kind::SyncFailed, "", id);
  return done;
}

// The server never moves the offset of a descriptor, so that can mark one whose write was lost.
int sync_error(int fd) {
  if (in_force(Fault::LostWrite) && name_of(fd) == kFirstFile && ::lseek(fd, 0, SEEK_CUR) > 0) return EIO;
  return in_force(Fault::NoDirectorySync) && name_of(fd) == "" ? EINVAL : 0;
}

int sync_in_place(int fd, int (*sync)(int)) {
  if (const int error = sync_error(fd)) return fail(error);
  record(Kind::SyncBegin, name_of(fd));
  return finish_sync(0, in_force(Fault::SkippedSync) || sync(fd) == 0) ? 0 : fail(EIO);
}

// After a failure none follows until the server has sent something, so that the longest retry can finish.
bool failed_since_last_send = false;

// From none to about a thousand, and mostly few.
size_t bookings_before_next_failure() {
  static std::mt19937 random([] {
    uint32_t seed = 0;
    std::ifstream(shared(kShimSeed)) >> seed;
    return seed;
  }());
  const size_t most = size_t{2} << random() % 10;
  return random() % most;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" {

// The server asks this, where it is defined, before each booking of memory.
bool miftah_allocation_fails() {
  static size_t spared = 0;
  if (failed_since_last_send) return false;
  if (spared > 0) {
    --spared;
    return false;
  }
  if (!in_force(Fault::NoMemory)) return false;
  spared = bookings_before_next_failure();
  failed_since_last_send = true;
  std::ofstream(shared(kShimShortages), std::ios::app) << '.';
  return true;
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = open_file(AT_FDCWD, path, flags, rest);
  va_end(rest);
  return fd;
}

int openat(int directory, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int fd = open_file(directory, path, flags, rest);
  va_end(rest);
  return fd;
}

// This is how std::ifstream opens a file.
FILE* fopen64(const char* path, const char* mode) {
  return REAL(fopen64)(redirected(path).c_str(), mode);
}

FILE* fopen(const char* path, const char* mode) {
  return REAL(fopen)(redirected(path).c_str(), mode);
}

ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  const Name name = name_of(fd);
  if (name && in_force(Fault::DiskFull)) {
    size /= 2;
    if (size == 0) return fail(ENOSPC);
  }
  if (name == kFirstFile && in_force(Fault::LostWrite)) ::lseek(fd, 1, SEEK_SET);
  const ssize_t written = REAL(pwrite)(fd, bytes, size, offset);
  if (written > 0) {
    record(Kind::Write, name, offset, std::string_view(static_cast<const char*>(bytes), written));
  }
  return written;
}

int ftruncate(int fd, off_t size) noexcept {
  const int result = REAL(ftruncate)(fd, size);
  if (result == 0) record(Kind::Truncate, name_of(fd), size);
  return result;
}

int unlinkat(int directory, const char* path, int flags) noexcept {
  const int result = REAL(unlinkat)(directory, path, flags);
  if (result == 0) record(Kind::Unlink, name_of(directory, path));
  return result;
}

int fsync(int fd) {
  return sync_in_place(fd, REAL(fsync));
}

int fdatasync(int fd) {
  return sync_in_place(fd, REAL(fdatasync));
}

int io_setup(int capacity, io_context_t* context) {
  return in_force(Fault::NoAio) ? -ENOSYS : REAL(io_setup)(capacity, context);
}

// Each request gets a serial number as its `data`, which the server does not use, to pair it with its
// outcome.
int io_submit(io_context_t context, long count, iocb** requests) {
  static uint64_t serial = 0;
  for (iocb* request : std::span(requests, count)) {
    if (const int error = sync_error(request->aio_fildes)) return -error;
    request->data = std::bit_cast<void*>(++serial);
    record(Kind::SyncBegin, name_of(request->aio_fildes), serial);
  }
  return REAL(io_submit)(context, count, requests);
}

int io_getevents(io_context_t context, long least, long most, io_event* events, timespec* timeout) {
  const int finished = REAL(io_getevents)(context, least, most, events, timeout);
  for (int i = 0; i < finished; ++i) {
    if (!finish_sync(std::bit_cast<uint64_t>(events[i].data), events[i].res == 0)) events[i].res = -EIO;
  }
  return finished;
}

int inotify_init1(int flags) noexcept {
  return in_force(Fault::NoInotify) ? fail(EMFILE) : REAL(inotify_init1)(flags);
}

int socket(int family, int type, int protocol) noexcept {
  if (family == AF_INET6 && in_force(Fault::NoIpv6)) return fail(EAFNOSUPPORT);
  return REAL(socket)(family, type, protocol);
}

ssize_t send(int fd, const void* bytes, size_t size, int flags) {
  failed_since_last_send = false;
  const ssize_t sent = REAL(send)(fd, bytes, size, flags);
  if (sent > 0) record(Kind::Send, "", 0, std::string_view(static_cast<const char*>(bytes), sent));
  return sent;
}

ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  failed_since_last_send = false;
  // The copy below would count as the server's own memory.
  if (trace() < 0) return REAL(sendmsg)(fd, message, flags);
  std::string bytes;
  for (const iovec& piece : std::span(message->msg_iov, message->msg_iovlen)) {
    bytes.append(static_cast<const char*>(piece.iov_base), piece.iov_len);
  }
  return send(fd, bytes.data(), bytes.size(), flags);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
