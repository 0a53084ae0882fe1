#include "reactor/executor.hpp"

namespace miftah {

void Executor::run_due(Instant now) {
  for (auto& task : tasks_) {
    if (task->next_turn(now) <= now && task->poll(now).is_ready()) task.reset();
  }
  std::erase(tasks_, nullptr);
}

Instant Executor::next_turn(Instant now) const {
  Instant earliest = Task::kWhenWoken;
  for (const auto& task : tasks_) earliest = std::min(earliest, task->next_turn(now));
  return earliest;
}

}  // namespace miftah
