#pragma once

#include <memory>
#include <vector>

#include "protocol/instant.hpp"
#include "reactor/poll.hpp"

namespace miftah {

struct Done {};

// Long work, written by hand as a state machine. Nothing happens unless it is polled.
class Task {
 public:
  static constexpr Instant kWhenWoken = Instant::max();

  virtual ~Task() = default;

  // Does well under a millisecond of work.
  virtual Poll<Done> poll(Instant now) = 0;
  // When it next wants polling. It is asked after every turn, so a change of state is enough to wake it.
  virtual Instant next_turn(Instant now) const { return now; }
};

class Executor {
 public:
  // Not from within a task.
  void spawn(std::unique_ptr<Task> task) { tasks_.push_back(std::move(task)); }

  // Polls each task that wants a turn, once, and drops those that finish.
  void run_due(Instant now);
  Instant next_turn(Instant now) const;

  bool empty() const { return tasks_.empty(); }

 private:
  std::vector<std::unique_ptr<Task>> tasks_;
};

}  // namespace miftah
