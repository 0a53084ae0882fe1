#include "reactor/tasks/journal_tasks.hpp"

namespace miftah {
namespace {

using namespace std::chrono_literals;

// Writing blocks the loop, so after a step on a slow disk it leaves the clients most of the time.
class Compaction : public Task {
 public:
  Compaction(Journal& journal, Compactor& compactor) : journal_(journal), compactor_(compactor) {}

  Instant next_turn(Instant now) const override {
    if (!compactor_.has_work()) return kWhenWoken;
    const bool is_pressed = compactor_.debt() > StoreWalk::kStepBytes || !journal_.accepts_writes();
    return is_pressed ? now : std::max(now, rest_until_);
  }

  Poll<Done> poll(Instant /*now*/) override {
    const Instant start = Clock::now();
    compactor_.step();
    journal_.commit();
    const Instant end = Clock::now();
    if (end - start > 5ms) rest_until_ = end + std::min<Clock::duration>(2 * (end - start), 100ms);
    return Poll<Done>::pending();
  }

 private:
  Journal& journal_;
  Compactor& compactor_;
  Instant rest_until_;
};

// Takes a step a second after it first finds work, and so at most once a second.
template <typename HasWork, typename Step>
class Delayed : public Task {
 public:
  Delayed(HasWork has_work, Step step) : has_work_(has_work), step_(step) {}

  Instant next_turn(Instant now) const override {
    if (due_) return *due_;
    return has_work_() ? now : kWhenWoken;
  }
  Poll<Done> poll(Instant now) override {
    if (!due_) {
      due_ = now + 1s;
    } else {
      due_.reset();
      if (has_work_()) step_();
    }
    return Poll<Done>::pending();
  }

 private:
  HasWork has_work_;
  Step step_;
  std::optional<Instant> due_;
};

template <typename HasWork, typename Step>
void spawn_delayed(Executor& executor, HasWork has_work, Step step) {
  executor.spawn(std::make_unique<Delayed<HasWork, Step>>(has_work, step));
}

}  // namespace

void spawn_journal_tasks(Executor& executor, Journal& journal, Compactor& compactor) {
  using enum Journal::Urgency;
  using enum Journal::Health;
  executor.repeat_while([&] { return journal.sync_urgency() == Now; }, [&] { journal.start_sync(); });
  spawn_delayed(executor, [&] { return journal.sync_urgency() != None; }, [&] { journal.start_sync(); });
  executor.spawn(std::make_unique<Compaction>(journal, compactor));
  spawn_delayed(executor, [&] { return journal.health() == Stalled; }, [&] { journal.retry(); });
  spawn_delayed(executor, [&] { return journal.health() == Broken; }, [&] { compactor.begin(); });
}

}  // namespace miftah
