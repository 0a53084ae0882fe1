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

// Takes a step whenever the time that `when` gives has come. It never finishes.
template <typename When, typename Step>
class Repeating : public Task {
 public:
  Repeating(When when, Step step) : when_(when), step_(step) {}

  Instant next_turn(Instant /*now*/) const override { return when_(); }
  Poll<Done> poll(Instant /*now*/) override {
    step_();
    return Poll<Done>::pending();
  }

 private:
  When when_;
  Step step_;
};

class Executor {
 public:
  // Not from within a task.
  void spawn(std::unique_ptr<Task> task) { tasks_.push_back(std::move(task)); }
  template <typename When, typename Step>
  void repeat_at(When when, Step step) {
    spawn(std::make_unique<Repeating<When, Step>>(when, step));
  }
  template <typename HasWork, typename Step>
  void repeat_while(HasWork has_work, Step step) {
    repeat_at([has_work] { return has_work() ? Instant::min() : Task::kWhenWoken; }, step);
  }

  // Polls each task that wants a turn, once, and drops those that finish.
  void run_due(Instant now);
  Instant next_turn(Instant now) const;

  bool empty() const { return tasks_.empty(); }

 private:
  std::vector<std::unique_ptr<Task>> tasks_;
};

}  // namespace miftah
