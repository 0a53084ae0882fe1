#include "protocol/settings/memory_limit.hpp"

#include <fmt/format.h>

#include "protocol/settings/values.hpp"
#include "store/memory/machine.hpp"

namespace miftah::settings {
namespace {

constexpr std::chrono::microseconds kStepLength{250};

// The inverse of Memory::ceiling().
std::size_t limit_for_keys(const Memory& memory) {
  return (memory.fixed + memory.stored()) * 8 / 7 + 1;
}

// The lowest limit at which nothing has to give way. A thirty-second covers Memory::margin().
std::size_t limit_for_all(const Memory& memory) {
  const std::size_t resident = memory.used() + memory.idle();
  return std::max(limit_for_keys(memory), resident + resident / 32);
}

bool has_evictable_key(const Store& store, WhenFull when_full) {
  if (when_full != WhenFull::EvictExpiring) return when_full == WhenFull::Evict && store.size() > 0;
  return store.earliest_deadline() != kNever;
}

bool must_evict(const Service& service) {
  const Store& store = service.store;
  return limit_for_keys(store.memory()) > service.settings.max_memory && store.accepts_writes() &&
         has_evictable_key(store, store.when_full());
}

}  // namespace

std::size_t default_memory_limit() {
  return std::max(machine_bytes() / 4 * 3, kSmallestLimit);
}

void check_memory_limit(const Service& service, const Settings& wanted) {
  const Store& store = service.store;
  if (const std::size_t least = store.memory().fixed * 8 / 7; least >= wanted.max_memory) {
    throw BadValue(fmt::format("the program and its connections need over {}mb", least / kMiB));
  }
  // What a flush has left is about to be freed.
  if (wanted.max_memory >= service.settings.max_memory || store.size() == 0) return;
  const std::size_t needed = limit_for_keys(store.memory());
  if (needed <= wanted.max_memory || has_evictable_key(store, wanted.when_full)) return;
  throw BadValue(fmt::format(
      "the keys need a limit of {}mb, and maxmemory-policy lets none of them be evicted", needed / kMiB + 1));
}

void move_memory_limit(Service& service) {
  Memory& memory = service.store.memory();
  memory.limit = std::max(service.settings.max_memory, std::min(memory.limit, limit_for_all(memory)));
}

bool can_shrink(const Service& service) {
  const Memory& memory = service.store.memory();
  return memory.limit > service.settings.max_memory &&
         (limit_for_all(memory) < memory.limit || memory.idle() > 0 || must_evict(service));
}

void shrink(Service& service) {
  const auto end = Clock::now() + kStepLength;
  while (must_evict(service) && service.store.evict_one() && Clock::now() < end) continue;
  if (Keeper* keeper = service.store.memory().oldest_keeper()) keeper->trim();
  move_memory_limit(service);
}

}  // namespace miftah::settings
