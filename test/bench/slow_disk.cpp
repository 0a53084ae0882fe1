// Preloaded into a server, this delays each write to a file while the working directory holds "slow-disk".

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

constexpr useconds_t kDelayMicroseconds = 20'000;

void delay(int fd) {
  struct stat status{};
  const bool data_file = fd > STDERR_FILENO && ::fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
  if (data_file && ::access("slow-disk", F_OK) == 0) ::usleep(kDelayMicroseconds);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
extern "C" {

ssize_t write(int fd, const void* bytes, size_t size) {
  delay(fd);
  return ::syscall(SYS_write, fd, bytes, size);
}

ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  delay(fd);
  return ::syscall(SYS_pwrite64, fd, bytes, size, offset);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
