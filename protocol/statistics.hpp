#pragma once

#include <cstdint>
#include <vector>

#include "protocol/instant.hpp"

namespace miftah {

// What INFO reports.
struct Statistics {
  // An undo puts these back.
  struct Work {
    std::uint64_t commands = 0;
    std::uint64_t hits = 0;
    std::uint64_t misses = 0;
  };

  Work work;
  std::vector<std::uint64_t> calls;  // by CommandSpec::id
  std::uint64_t connected_clients = 0;
  std::uint64_t connections = 0;
  std::uint64_t rejected_connections = 0;
  std::uint64_t evicted_clients = 0;
  std::uint64_t input_bytes = 0;
  std::uint64_t output_bytes = 0;
  // The server is idle once no client has sent anything for a while.
  Instant idle_from;
  // Turns of the loop by the clock, and then without the time that the kernel gave to others.
  std::chrono::nanoseconds longest_idle_turn{};
  std::chrono::nanoseconds longest_busy_turn{};
  std::chrono::nanoseconds longest_busy_turn_cpu{};
};

}  // namespace miftah
