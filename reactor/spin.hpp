#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

namespace miftah {

// Says when to poll before sleeping. Being woken takes longer than serving a request, and the client's own
// send pays for part of it.
class Spin {
 public:
  // About as long as a client in Python takes to come back.
  static constexpr std::chrono::microseconds kLength{100};

  // After a turn that ran this many commands. One that ran many can afford the wake-up.
  bool is_worth_trying(std::uint64_t commands) {
    if (commands == 0 || commands > kFewCommands) return false;
    if (to_skip_ == 0) return true;
    --to_skip_;
    return false;
  }
  // A poll finds nothing if the client is slow, or needs this very core.
  void note(bool found) {
    penalty_ = found ? penalty_ - (penalty_ + 7) / 8 : std::min(2 * penalty_ + 1, kMostSkipped);
    to_skip_ = found ? 0 : penalty_;
  }

 private:
  static constexpr std::uint64_t kFewCommands = 16;
  static constexpr unsigned kMostSkipped = 1023;

  unsigned penalty_ = 0;
  unsigned to_skip_ = 0;
};

}  // namespace miftah
