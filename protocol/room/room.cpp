#include "protocol/room/room.hpp"

namespace miftah {
namespace {

using namespace std::chrono_literals;
using Kind = Room::Verdict::Kind;

constexpr auto kLookInterval = 50ms;
constexpr std::size_t kFullTurn = 256 * kKiB;
constexpr std::size_t kShortTurn = 16 * kKiB;

}  // namespace

Room::Room(Store& store, WhenFull when_full) : store_(store), memory_(store.memory()), when_full_(when_full) {
  store.track_heat(evicts());
}

// What a client may take

std::size_t Room::allowance() const {
  if (memory_.spare() >= memory_.margin() + 2 * kFullTurn && input_held_ <= tolerance()) return kFullTurn;
  return std::clamp(memory_.spare() / 4, Holding::kTrivialBytes, kShortTurn);
}

// Input is freed only once all of it has come, so clients that each had a part could wait for each other for
// ever. Therefore only one may grow large, unless they say how much is to come, and that fits as well.
bool Room::may_receive(Handle client, std::size_t bytes, std::size_t to_come) {
  const auto entry = holders_.find(client);
  if (entry == holders_.end() || input_held_ + bytes <= tolerance()) return true;
  Holder& own = entry->second;
  std::size_t all = 0;
  std::size_t open_ended = 0;
  std::size_t largest = 0;
  for (const auto& [other, holder] : holders_) {
    if (other == client || holder.pace.stalled()) continue;
    all += holder.holding.input;
    if (holder.announced) continue;
    open_ended += holder.holding.input;
    largest = std::max(largest, holder.holding.input);
  }
  const std::size_t held = own.holding.input;
  own.announced = all + held + to_come <= half();
  return own.announced || held + bytes <= 2 * kShortTurn || held >= largest ||
         open_ended - largest + held + bytes <= tolerance();
}

Room::Answer Room::ask(const Need& need) {
  const bool hopeless = need.buffer > half() || need.keys > memory_.ceiling() ||
                        need.bytes + memory_.margin() > memory_.usable();
  if (hopeless) return {.refusal = need.keys > 0 || need.to_store ? kCanNeverFit : kBuffersFull};
  // A transaction that stopped halfway may yet delete as much as it has added.
  if (need.keys > 0 && !make_key_room(need.keys) && need.bytes == 0) return {.refusal = kStoreFull};
  return {.must_wait = need.bytes > 0 || need.input};
}

std::string_view Room::cause(const Need& need) const {
  if (!need.to_store) return kBuffersFull;
  if (evicts()) return kCanNeverFit;
  return memory_.stored() + need.bytes > memory_.ceiling() ? kStoreFull : kBuffersFull;
}

// Who holds what

void Room::wait(Handle client, const Need& need, bool again) {
  line_.insert(again ? line_.begin() : line_.end(), {client, need});
  holders_[client].waiting = true;
}

void Room::stop_waiting(Handle client) {
  const auto found = holders_.find(client);
  if (found == holders_.end() || !std::exchange(found->second.waiting, false)) return;
  std::erase_if(line_, [&](const Waiter& waiter) { return waiter.client == client; });
}

void Room::update(Handle client, Holding holding) {
  const bool trivial = holding.is_trivial();
  const auto entry = trivial ? holders_.find(client) : holders_.try_emplace(client).first;
  if (entry == holders_.end()) return;
  Holder& holder = entry->second;
  input_held_ += holding.input - std::exchange(holder.holding, holding).input;
  if (!trivial || holder.waiting) return;
  input_held_ -= holding.input;
  holders_.erase(entry);
}

void Room::forget(Handle client) {
  stop_waiting(client);
  update(client, {});
}

Room::Instant Room::next_look() const {
  if (!line_.empty()) return last_look_ + kLookInterval;
  return !holders_.empty() && memory_.buffers() > tolerance() ? last_look_ + 4 * kLookInterval
                                                              : Instant::max();
}

void Room::look_at(const Clients& clients, Instant now) {
  last_look_ = now;
  for (auto& [client, holder] : holders_) holder.pace.sample(clients.traffic(client), holder.waiting, now);
}

Room::Others Room::others_than(const Waiter& waiter) const {
  const Handle client = waiter.client;
  const bool crowded = memory_.buffers() + waiter.need.bytes > half();
  Others others;
  std::size_t largest = 0;
  for (const auto& [other, holder] : holders_) {
    if (other == client) continue;
    // One that reads nothing until the server has taken all its input is excused, while there is room for
    // that.
    const bool hoards = holder.holding.unsent > 0 && holder.pace.deaf() && crowded;
    if (holder.waiting && !holder.reads() && !hoards) continue;
    const bool stalled = holder.waiting ? hoards : holder.pace.stalled();
    (stalled ? others.stalled : others.moving) += holder.bytes();
    if (stalled && holder.bytes() > std::max(largest, Holding::kTrivialBytes)) {
      others.largest_stalled = other;
      largest = holder.bytes();
    }
  }
  return others;
}

// Making room

std::optional<Room::Verdict> Room::next_verdict(const Clients& clients, Instant now) {
  memory_.spoken_for = false;
  if (now >= next_look()) look_at(clients, now);
  if (line_.empty()) return std::nullopt;
  for (auto& [client, holder] : holders_) holder.holding.output = clients.holding(client).output;
  std::optional<Verdict> verdict = serve_line();
  if (verdict && verdict->kind == Kind::Drop) {
    // It may have moved since the last look, or the server may have been busy for that long.
    Holder& holder = holders_.at(verdict->client);
    holder.pace.sample(clients.traffic(verdict->client), holder.waiting, now);
    if (!(holder.waiting ? holder.pace.deaf() : holder.pace.stalled())) return next_verdict(clients, now);
  }
  if (verdict) stop_waiting(verdict->client);
  return verdict;
}

std::optional<Room::Verdict> Room::serve_line() {
  const Waiter* first = nullptr;
  for (const Waiter& waiter : line_) {
    const auto& [client, need] = waiter;
    if (need.input && !may_receive(client, need.bytes, *need.input)) continue;
    // One that has replies to read helps itself by reading them, so nothing gives way unless it will not.
    const Holder& holder = holders_.at(client);
    if (holder.reads() || first != nullptr) {
      if (memory_.has_room(need.bytes) && holder.bytes() + need.bytes <= half())
        return Verdict{Kind::Run, client};
      continue;
    }
    if (holder.holding.unsent > 0 && holder.bytes() + need.bytes > half())
      return Verdict{Kind::Refuse, client, kBuffersFull};
    if (const std::optional<Verdict> verdict = make_room(waiter)) return verdict;
    if (others_than(waiter).moving > 0) {
      memory_.spoken_for = true;
      return std::nullopt;
    }
    first = &waiter;  // only those behind it hold memory, so they go first if they can
  }
  if (first == nullptr) return std::nullopt;
  return Verdict{Kind::Refuse, first->client, cause(first->need)};
}

// The one order in which memory is freed. Idle pages need no step: they count as free. Gives no verdict if
// the waiter must wait for others.
std::optional<Room::Verdict> Room::make_room(const Waiter& waiter) {
  const auto& [client, need] = waiter;
  // Twice what proved too little; but near the limit less, or the last step would take every key.
  const std::size_t beyond = memory_.usable() - std::min(memory_.usable(), need.bytes);
  const std::size_t wanted = need.bytes + std::min(need.taken, std::max(beyond / 4, tolerance()));
  while (!memory_.has_room(wanted) && free_dead_keys()) continue;
  if (memory_.has_room(wanted)) return Verdict{Kind::Run, client};

  const Others others = others_than(waiter);
  if (others.stalled > tolerance() && others.largest_stalled)
    return Verdict{Kind::Drop, *others.largest_stalled};
  const auto may_evict = [&] {
    return others.moving <= tolerance() || memory_.buffers() + need.bytes <= half();
  };
  while (!memory_.has_room(wanted) && may_evict() && evict_key()) continue;
  if (memory_.has_room(need.bytes)) return Verdict{Kind::Run, client};

  const std::size_t evictable = evicts() && store_.accepts_writes() ? memory_.stored() : 0;
  const std::size_t of_others = memory_.buffers() - std::min(memory_.buffers(), holders_.at(client).bytes());
  if (memory_.used() + need.bytes + memory_.margin() > memory_.limit + of_others + evictable) {
    return Verdict{Kind::Refuse, client, cause(need)};
  }
  if (others.largest_stalled) return Verdict{Kind::Drop, *others.largest_stalled};
  return std::nullopt;
}

bool Room::make_key_room(std::size_t bytes) {
  if (bytes > memory_.ceiling()) return false;
  while (memory_.stored() + bytes > memory_.ceiling()) {
    if (!free_dead_keys() && !evict_key()) return false;
  }
  return true;
}

// Flushed keys, then those past their deadline. A few of those are due at any time, and searching for each
// would cost far more than the write, so a search that found little is paid for by evictions first.
bool Room::free_dead_keys() {
  if (store_.free_some_flushed()) return true;
  if (evictions_before_sweep_ > 0 || store_.earliest_deadline() >= store_.now() || !store_.accepts_writes())
    return false;
  const std::uint64_t before = store_.counters().expired;
  const std::size_t looked_at = store_.sweep().looked_at;
  const bool found_little = (store_.counters().expired - before) * 32 < looked_at;
  if (evicts() && found_little) evictions_before_sweep_ = looked_at / 4;
  return true;
}

bool Room::evict_key() {
  evictions_before_sweep_ -= std::min<std::size_t>(evictions_before_sweep_, 1);
  return evicts() && store_.accepts_writes() && store_.evict_one();
}

}  // namespace miftah
