#pragma once

#include "protocol/service.hpp"
#include "reactor/executor.hpp"

namespace miftah {

// Keeps the statistics on the loop's turns: the longest, and since when they count as idle.
class TurnMeter {
 public:
  explicit TurnMeter(Statistics& statistics);

  void note_input(Instant now);
  void record(Instant start, Instant end);

 private:
  Statistics& statistics_;
  std::uint64_t input_bytes_ = 0;
  Instant cpu_read_at_;
  std::chrono::nanoseconds cpu_;
};

}  // namespace miftah
