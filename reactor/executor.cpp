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
  // By index, because a task may spawn another.
  for (std::size_t i = 0, count = tasks_.size(); i < count; ++i) {
    if (tasks_[i]->next_turn(now) > now) continue;
    const std::chrono::nanoseconds start = cpu_time();
    if (tasks_[i]->poll(now).is_ready()) tasks_[i].reset();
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
