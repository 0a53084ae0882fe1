#pragma once

#include "protocol/instant.hpp"

namespace miftah {

// Guards a log line that clients can trigger, so that they cannot flood the log.
class Throttle {
 public:
  bool allows() {
    const auto now = Clock::now();
    if (now < quiet_until_) return false;
    quiet_until_ = now + std::chrono::seconds(5);
    return true;
  }

 private:
  Instant quiet_until_;
};

}  // namespace miftah
