#include "reactor/executor.hpp"

#include <doctest/doctest.h>

#include <string>

namespace miftah::test {
namespace {

// Pending for a number of polls, each of which it notes; then Ready with a value.
struct Wait {
  Poll<int> poll() {
    log += name;
    return polls-- > 0 ? Poll<int>::pending() : Poll<int>::ready(value);
  }

  std::string& log;
  char name;
  int polls;
  int value;
};

// What a compiler would generate for `sum = await a + await b`.
class Sum : public Task {
 public:
  enum class State { Start, WaitingA, WaitingB, Done };

  Sum(Wait a, Wait b, int& sum) : a_(a), b_(b), sum_(sum) {}

  Poll<Done> poll(Instant /*now*/) override {
    while (state != State::Done) {
      if (state == State::Start) state = State::WaitingA;
      const Poll<int> waited = state == State::WaitingA ? a_.poll() : b_.poll();
      if (!waited.is_ready()) return Poll<Done>::pending();
      sum_ += waited.value();
      state = state == State::WaitingA ? State::WaitingB : State::Done;
    }
    return Poll<Done>::ready();
  }

  State state = State::Start;

 private:
  Wait a_;
  Wait b_;
  int& sum_;
};

class Alarm : public Task {
 public:
  explicit Alarm(const Instant& at) : at_(at) {}
  Poll<Done> poll(Instant /*now*/) override { return Poll<Done>::ready(); }
  Instant next_turn(Instant /*now*/) const override { return at_; }

 private:
  const Instant& at_;
};

}  // namespace

TEST_CASE("two waits composed by hand do nothing until they are polled") {
  std::string log;
  int sum = 0;
  Sum task({log, 'a', 1, 40}, {log, 'b', 1, 2}, sum);
  CHECK((log.empty() && task.state == Sum::State::Start));
  CHECK_FALSE(task.poll({}).is_ready());
  CHECK((log == "a" && task.state == Sum::State::WaitingA));
  CHECK_FALSE(task.poll({}).is_ready());
  CHECK((log == "aab" && task.state == Sum::State::WaitingB));
  CHECK(task.poll({}).is_ready());
  CHECK((log == "aabb" && task.state == Sum::State::Done && sum == 42));
}

TEST_CASE("the executor polls its tasks in turn and drops the finished ones") {
  std::string log;
  int sum = 0;
  Executor executor;
  executor.spawn(std::make_unique<Sum>(Wait{log, 'a', 3, 1}, Wait{log, 'A', 0, 1}, sum));
  executor.spawn(std::make_unique<Sum>(Wait{log, 'b', 1, 1}, Wait{log, 'B', 0, 1}, sum));
  while (!executor.empty()) executor.run_due({});
  CHECK_EQ(log, "ababBaaA");
}

TEST_CASE("a task is polled only when it wants a turn") {
  const Instant now = Clock::now();
  Instant at = Task::kWhenWoken;
  Executor executor;
  executor.spawn(std::make_unique<Alarm>(at));
  CHECK(executor.next_turn(now) == Task::kWhenWoken);
  at = now + std::chrono::seconds(1);
  CHECK(executor.next_turn(now) == at);
  executor.run_due(now);
  CHECK_FALSE(executor.empty());
  executor.run_due(at);
  CHECK(executor.empty());
}

}  // namespace miftah::test
