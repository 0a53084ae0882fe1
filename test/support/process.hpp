#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>

#include "test/support/common.hpp"
#include "test/support/temp_dir.hpp"

namespace miftah::test {

// A child process with its output captured and a working directory of its own. It dies with this object,
// and with the test program. It inherits no MIFTAH_* variable.
class Process {
 public:
  // `environment` holds NAME=value entries to add.
  explicit Process(Words command, Words environment = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  bool running();
  // The exit status, or minus the signal that ended it.
  int wait();
  // With SIGSTOP, returns once the process has stopped.
  void signal(int number) const;
  int stop(int number);
  void set_soft_limit(decltype(RLIMIT_NOFILE) resource, rlim_t value) const;

  std::string output() const;
  std::string log() const;
  const std::filesystem::path& working_directory() const { return working_directory_.path(); }

  std::filesystem::path proc() const;
  // A number from /proc/PID/status, such as "Threads".
  size_t status(const std::string& field) const;
  size_t resident_bytes() const { return status("VmRSS") * kKiB; }
  size_t peak_resident_bytes() const { return status("VmHWM") * kKiB; }
  size_t descriptors() const;
  std::chrono::nanoseconds cpu_time() const;

 private:
  TempDir working_directory_;
  Descriptor output_;
  Descriptor log_;
  pid_t pid_;
  std::optional<int> exit_status_;
};

}  // namespace miftah::test
