#include "protocol/room/room.hpp"

#include <algorithm>

namespace miftah {
namespace {

using namespace std::chrono_literals;
using Kind = Room::Verdict::Kind;

constexpr auto kLookInterval = 50ms;
constexpr std::size_t kFullTurn = 256 * kKiB;
constexpr std::size_t kShortTurn = 16 * kKiB;

}  // namespace

Room::Room(Store& store, WhenFull when_full) : store_(store), memory_(store.memory()) {
  store.set_when_full(when_full);
}

// What a client may take

std::size_t Room::allowance() const {
  if (memory_.spare() >= memory_.margin() + 2 * kFullTurn && holders_.input_without_pass() <= tolerance())
    return kFullTurn;
  return std::clamp(memory_.spare() / 4, Holding::kTrivialBytes, kShortTurn);
}

bool Room::needs_pass(const Holders::Holder& holder, const Need& need) const {
  return holder.pass < need.pass && holder.holding.input + need.bytes > Memory::kSmallBooking &&
         holders_.input_without_pass() + need.bytes > tolerance();
}

bool Room::may_receive(Handle client, const Need& need) {
  Holders::Holder* holder = holders_.find(client);
  return holder == nullptr || !needs_pass(*holder, need) ||
         (line_.empty() && holders_.give_pass(*holder, need.pass, half()));
}

Room::Answer Room::ask(const Need& need) {
  const bool hopeless = need.buffer > half() || need.keys > memory_.ceiling() ||
                        need.bytes + memory_.margin() > memory_.usable();
  if (hopeless) return {.refusal = need.keys > 0 || need.to_store ? kCanNeverFit : kBuffersFull};
  // A transaction that stopped halfway may yet delete as much as it has added.
  if (need.keys > 0 && !make_key_room(need.keys, need.inputs) && need.bytes == 0)
    return {.refusal = kStoreFull};
  return {.must_wait = need.bytes > 0};
}

// The line

void Room::wait(Handle client, const Need& need, bool again) {
  line_.insert(again ? line_.begin() : line_.end(), {client, need, ++arrivals_});
  holders_[client].waiting = true;
}

void Room::stop_waiting(Handle client) {
  Holders::Holder* holder = holders_.find(client);
  if (holder == nullptr || !std::exchange(holder->waiting, false)) return;
  line_.erase(std::ranges::find_if(line_, [&](const Waiter& one) { return one.client == client; }));
}

void Room::forget(Handle client) {
  stop_waiting(client);
  note(client, {});
}

Instant Room::next_look() const {
  if (!line_.empty()) return last_look_ + kLookInterval;
  return !holders_.empty() && memory_.buffers() > most_mail() ? last_look_ + 4 * kLookInterval
                                                              : Instant::max();
}

std::optional<Room::Verdict> Room::next_verdict(const Clients& clients, Instant now) {
  memory_.spoken_for = false;
  if (now >= next_look()) {
    last_look_ = now;
    if (holders_.sample(clients, now) && !line_.empty()) put_newest_first();
    if (const std::optional<Handle> deaf = holders_.deaf_with_mail(most_mail())) {
      last_look_ = {};  // there may be more
      return Verdict{Kind::Drop, *deaf};
    }
  }
  if (line_.empty()) return std::nullopt;
  holders_.refresh(clients);
  const std::optional<Verdict> verdict = serve_line();
  if (verdict && verdict->kind == Kind::Drop) {
    // It may have moved since the last look, or the server may have been busy for that long.
    Pace& pace = holders_[verdict->client].pace;
    pace.sample(clients.traffic(verdict->client), false, now);
    if (!pace.stalled()) return next_verdict(clients, now);
  }
  if (verdict) stop_waiting(verdict->client);
  return verdict;
}

// Whoever has waited as long as one that proved silent may well be silent too.
void Room::put_newest_first() {
  const auto newest = std::ranges::max_element(line_, {}, &Waiter::arrival);
  std::rotate(line_.begin(), newest, newest + 1);
}

std::optional<Room::Verdict> Room::serve_line() {
  const Waiter* stuck = nullptr;  // it needs memory that only other waiters hold, so they all go first
  std::array<bool, 2> no_pass{};  // of either kind, for an earlier waiter
  for (const Waiter& waiter : line_) {
    const auto& [client, need, arrival] = waiter;
    Holders::Holder& holder = holders_[client];
    const bool too_much = holder.holding.unsent > 0 && holder.holding.bytes() + need.bytes > half();
    if (too_much && !holder.reads()) return Verdict{Kind::Refuse, client, kBuffersFull};
    bool& blocked = no_pass[need.pass == Holders::kAnySize ? 1 : 0];
    if (needs_pass(holder, need) && (blocked || !holders_.give_pass(holder, need.pass, half()))) {
      blocked = true;
      continue;
    }
    // One that has replies to read helps itself by reading them, so nothing gives way unless it will not.
    if (stuck != nullptr || holder.reads()) {
      if (!too_much && memory_.has_room(need.bytes)) return Verdict{Kind::Run, client};
      continue;
    }
    const Holders::Others others = holders_.others_than(client);
    switch (make_room(need, others)) {
      case Outlook::Fits: return Verdict{Kind::Run, client};
      case Outlook::DropOne: return Verdict{Kind::Drop, others.largest_stalled.value_or(client)};
      case Outlook::Hopeless: return refuse(waiter);
      case Outlook::WaitForMoving: memory_.spoken_for = true; return std::nullopt;
      case Outlook::WaitForWaiting: stuck = &waiter;
    }
  }
  if (stuck == nullptr) return std::nullopt;
  // Those without a pass may have little more to send, and would then finish or stall.
  const auto unblocked = std::ranges::find_if(line_, [&](const Waiter& waiter) {
    return &waiter != stuck && memory_.has_room(waiter.need.bytes) && !holders_[waiter.client].reads();
  });
  if (unblocked != line_.end()) return Verdict{Kind::Run, unblocked->client};
  if (holders_.others_than(stuck->client).moving > tolerance()) return std::nullopt;
  return refuse(*stuck);
}

Room::Verdict Room::refuse(const Waiter& waiter) const {
  const bool keys_in_the_way =
      store_.when_full() != WhenFull::Evict && memory_.stored() + waiter.need.bytes > memory_.ceiling();
  return {Kind::Refuse, waiter.client, waiter.need.to_store && keys_in_the_way ? kStoreFull : kBuffersFull};
}

// Making room

// The one order in which memory is freed. Idle pages need no step, since they count as free.
Room::Outlook Room::make_room(const Need& need, const Holders::Others& others) {
  // Twice what proved too little; but near the limit less, or the last step would take every key.
  const std::size_t beyond = memory_.usable() - std::min(memory_.usable(), need.bytes);
  const std::size_t wanted = need.bytes + std::min(need.taken, std::max(beyond / 4, tolerance()));
  if (!memory_.has_room(wanted)) free_idle();
  while (!memory_.has_room(wanted) && free_dead_keys()) continue;
  if (memory_.has_room(wanted)) return Outlook::Fits;

  // Nothing gives way in vain.
  const auto fits_without = [&](std::size_t clients_bytes) {
    return memory_.has_room(need.bytes,
                            clients_bytes + (evicts() && store_.accepts_writes() ? memory_.stored() : 0));
  };
  if (!fits_without(others.stalled + others.moving + others.waiting)) return Outlook::Hopeless;
  const bool must_drop = others.stalled > tolerance() || !fits_without(others.moving + others.waiting);
  if (must_drop && others.largest_stalled) return Outlook::DropOne;
  if (!fits_without(others.moving)) return Outlook::WaitForWaiting;

  const auto may_evict = [&] {
    if (others.mail > most_mail()) return false;  // that is soon read, or else its client dropped
    return memory_.buffers() + need.bytes <= half() || (others.moving <= tolerance() && fits_without(0));
  };
  while (!memory_.has_room(wanted) && may_evict() && evict_key(need.inputs)) continue;
  if (memory_.has_room(need.bytes)) return Outlook::Fits;
  // With no key left, what remains stored is the empty databases.
  return others.moving > 0 ? Outlook::WaitForMoving : Outlook::WaitForWaiting;
}

bool Room::make_key_room(std::size_t bytes, std::span<const std::uint64_t> spared) {
  if (bytes > memory_.ceiling()) return false;
  while (memory_.stored() + bytes > memory_.ceiling()) {
    if (!free_dead_keys() && !evict_key(spared)) return false;
  }
  return true;
}

// Flushed keys, then those past their deadline. A few of those are due at any time, and searching for each
// would cost far more than the write. So a cache looks at only so many keys for each that it frees.
bool Room::free_dead_keys() {
  if (store_.free_some_flushed()) return true;
  if (store_.earliest_deadline() >= store_.now() || !store_.accepts_writes()) return false;
  if (evicts() && looks_earned_ < 0) return false;
  const std::uint64_t before = store_.counters().expired;
  const std::size_t looked_at = store_.sweep().looked_at;
  earn_looks(static_cast<std::int64_t>(32 * (store_.counters().expired - before) - looked_at));
  return true;
}

bool Room::evict_key(std::span<const std::uint64_t> spared) {
  earn_looks(4);
  return evicts() && store_.accepts_writes() && store_.evict_one(spared);
}

void Room::earn_looks(std::int64_t looks) {
  constexpr std::int64_t kMost = 8 * Index::kSegmentSlots;
  looks_earned_ = std::clamp(looks_earned_ + looks, -kMost, kMost);
}

}  // namespace miftah
