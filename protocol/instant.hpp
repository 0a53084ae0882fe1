#pragma once

#include <chrono>

namespace miftah {

// For turns and timeouts. The deadlines of keys are Millis, by the ServerClock.
using Clock = std::chrono::steady_clock;
using Instant = Clock::time_point;

}  // namespace miftah
