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

}  // namespace

void spawn_store_tasks(Executor& executor, Service& service) {
  Store& store = service.store;
  Memory& memory = store.memory();
  executor.spawn(std::make_unique<Expiry>(service));
  // Making a page huge can be slow, so it waits until no client is sending.
  executor.repeat_at([&] { return store.promotable() ? service.statistics.idle_from : Task::kWhenWoken; },
                     [&] { store.promote(); });
  // Emptied pages go back to the kernel once they have been idle for a while.
  executor.repeat_at(
      [&] { return memory.idle() == 0 ? Task::kWhenWoken : memory.oldest_keeper()->idle_since() + 3s; },
      [&] { memory.oldest_keeper()->trim(); });
  executor.repeat_while([&] { return store.has_flushed(); }, [&] { store.free_some_flushed(); });
  executor.repeat_while([&] { return settings::can_shrink(service); }, [&] { settings::shrink(service); });
}

}  // namespace miftah
