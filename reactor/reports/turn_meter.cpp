#include "reactor/reports/turn_meter.hpp"

#include <ctime>

namespace miftah {
namespace {

using namespace std::chrono_literals;

constexpr auto kIdleAfter = 200ms;
// Reading the CPU clock is a system call, so a turn may be charged up to this much of those before it.
constexpr auto kCpuGrain = 250us;

std::chrono::nanoseconds cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

TurnMeter::TurnMeter(Statistics& statistics) : statistics_(statistics), cpu_(cpu_time()) {
  statistics.idle_from = Clock::now() + kIdleAfter;
}

void TurnMeter::note_input(Instant now) {
  if (std::exchange(input_bytes_, statistics_.input_bytes) == statistics_.input_bytes) return;
  statistics_.idle_from = now + kIdleAfter;
}

void TurnMeter::record(Instant start, Instant end) {
  const bool busy = start < statistics_.idle_from;
  auto& longest = busy ? statistics_.longest_busy_turn : statistics_.longest_idle_turn;
  longest = std::max(longest, end - start);

  if (end - cpu_read_at_ < kCpuGrain) return;
  cpu_read_at_ = end;
  const auto before = std::exchange(cpu_, cpu_time());
  auto& most = statistics_.longest_busy_turn_cpu;
  if (busy) most = std::max(most, std::min(cpu_ - before, end - start));
}

}  // namespace miftah
