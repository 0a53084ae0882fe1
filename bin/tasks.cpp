#include "bin/tasks.hpp"

#include "protocol/settings/memory_limit.hpp"

namespace miftah {
namespace {

using namespace std::chrono_literals;

// Reclaims keys that are past their deadline and that nobody asks for.
class Expiry : public Task {
 public:
  explicit Expiry(Service& service) : service_(service) {}

  Instant next_turn(Instant now) const override {
    constexpr Millis kLongestSleep = 1000;  // so that a step of the wall clock is soon journalled
    const Store& store = service_.store;
    const Millis earliest = store.earliest_deadline();
    if (earliest == kNever) return kWhenWoken;
    // A failing journal has little room to note what is gone.
    if (!store.accepts_writes()) return kWhenWoken;
    const Millis wait = earliest + 1 - std::min(earliest + 1, store.now());
    return std::max(rest_until_, now + std::chrono::milliseconds(std::min(wait, kLongestSleep)));
  }

  Poll<Done> poll(Instant /*now*/) override {
    const Instant start = Clock::now();
    const Store::Swept swept = service_.store.sweep();
    const Instant end = Clock::now();
    // Searching gets a tenth of the CPU, but a step that finds much due need not rest. The loop may wake a
    // millisecond late, so some of that counts as rest already taken.
    rest_until_ = std::max(rest_until_, start - 2ms) + (end - start) * (swept.productive ? 1 : 10);
    if (swept.round_ended) rest_until_ = end + 100ms;
    return Poll<Done>::pending();
  }

 private:
  Service& service_;
  Instant rest_until_;
};

// Makes pages huge. A step can be slow, so it waits until no client is sending.
class Promotion : public Task {
 public:
  explicit Promotion(Service& service) : service_(service) {}

  Instant next_turn(Instant /*now*/) const override {
    return service_.store.promotable() ? service_.statistics.idle_from : kWhenWoken;
  }

  Poll<Done> poll(Instant /*now*/) override {
    service_.store.promote();
    return Poll<Done>::pending();
  }

 private:
  Service& service_;
};

// Returns emptied pages to the kernel once they have been idle for a while.
class Trimming : public Task {
 public:
  explicit Trimming(Memory& memory) : memory_(memory) {}

  Instant next_turn(Instant /*now*/) const override {
    return memory_.idle() == 0 ? kWhenWoken : memory_.oldest_keeper()->idle_since() + 3s;
  }

  Poll<Done> poll(Instant /*now*/) override {
    memory_.oldest_keeper()->trim();
    return Poll<Done>::pending();
  }

 private:
  Memory& memory_;
};

// Writing blocks the loop, so after a step on a slow disk it leaves the clients most of the time.
class Compaction : public Task {
 public:
  Compaction(Journal& journal, Compactor& compactor) : journal_(journal), compactor_(compactor) {}

  Instant next_turn(Instant now) const override {
    return compactor_.has_work() ? std::max(now, rest_until_) : kWhenWoken;
  }

  Poll<Done> poll(Instant /*now*/) override {
    const Instant start = Clock::now();
    const bool is_pressed = compactor_.debt() > StoreWalk::kStepBytes;
    compactor_.step();
    journal_.commit();
    const Instant end = Clock::now();
    if (end - start > 5ms && !is_pressed)
      rest_until_ = end + std::min<Clock::duration>(2 * (end - start), 100ms);
    return Poll<Done>::pending();
  }

 private:
  Journal& journal_;
  Compactor& compactor_;
  Instant rest_until_;
};

// Takes a step whenever there is one to take.
template <typename HasWork, typename Step>
class Eager : public Task {
 public:
  Eager(HasWork has_work, Step step) : has_work_(has_work), step_(step) {}

  Instant next_turn(Instant now) const override { return has_work_() ? now : kWhenWoken; }
  Poll<Done> poll(Instant /*now*/) override {
    step_();
    return Poll<Done>::pending();
  }

 private:
  HasWork has_work_;
  Step step_;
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

template <template <typename, typename> class Kind, typename HasWork, typename Step>
void spawn(Executor& executor, HasWork has_work, Step step) {
  executor.spawn(std::make_unique<Kind<HasWork, Step>>(has_work, step));
}

}  // namespace

void spawn_store_tasks(Executor& executor, Service& service) {
  Store& store = service.store;
  executor.spawn(std::make_unique<Expiry>(service));
  executor.spawn(std::make_unique<Promotion>(service));
  executor.spawn(std::make_unique<Trimming>(store.memory()));
  spawn<Eager>(executor, [&] { return store.has_flushed(); }, [&] { store.free_some_flushed(); });
  spawn<Eager>(executor, [&] { return settings::can_shrink(service); }, [&] { settings::shrink(service); });
}

void spawn_journal_tasks(Executor& executor, Journal& journal, Compactor& compactor) {
  using enum Journal::Urgency;
  using enum Journal::Health;
  spawn<Eager>(executor, [&] { return journal.sync_urgency() == Now; }, [&] { journal.start_sync(); });
  spawn<Delayed>(executor, [&] { return journal.sync_urgency() != None; }, [&] { journal.start_sync(); });
  executor.spawn(std::make_unique<Compaction>(journal, compactor));
  spawn<Delayed>(executor, [&] { return journal.health() == Stalled; }, [&] { journal.retry(); });
  spawn<Delayed>(executor, [&] { return journal.health() == Broken; }, [&] { compactor.begin(); });
}

}  // namespace miftah
