#include "reactor/executor.hpp"

#include <ctime>

namespace miftah {
namespace {

std::chrono::nanoseconds cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void Executor::run_due(Instant now) {
  for (auto& task : tasks_) {
    if (task->next_turn(now) > now) continue;
    const std::chrono::nanoseconds start = cpu_time();
    if (task->poll(now).is_ready()) task.reset();
    longest_step_ = std::max(longest_step_, cpu_time() - start);
  }
  std::erase(tasks_, nullptr);
}

Instant Executor::next_turn(Instant now) const {
  Instant earliest = Task::kWhenWoken;
  for (const auto& task : tasks_) earliest = std::min(earliest, task->next_turn(now));
  return earliest;
}

}  // namespace miftah
