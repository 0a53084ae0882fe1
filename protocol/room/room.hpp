#pragma once

#include <deque>

#include "protocol/room/holders.hpp"
#include "store/store.hpp"

namespace miftah {

constexpr std::string_view kStoreFull = "OOM command not allowed when used memory > 'maxmemory'.";
constexpr std::string_view kCanNeverFit = "OOM the value is too large for 'maxmemory'";
constexpr std::string_view kBuffersFull = "OOM client buffers are out of memory under 'maxmemory'";

// What a client could not get.
struct Need {
  std::size_t bytes = 0;   // the least free memory with which it can get further
  std::size_t taken = 0;   // the part of that which it had already
  std::size_t keys = 0;    // room under the keys' ceiling
  std::size_t buffer = 0;  // the size of the request or the reply that it is for, if it is for one
  std::size_t pass = 0;    // if it is for input, the pass that this may take
  bool to_store = false;
  std::vector<std::uint64_t> inputs;  // the ids of keys that must not be evicted for it
};

// The memory policy: who gives way when something does not fit, and who waits. It acts only between
// commands, and touches no connection: it returns a verdict for the reactor to carry out.
class Room {
 public:
  // The need is met, unless it must wait or is refused with this error.
  struct Answer {
    bool must_wait = false;
    std::string_view refusal;
  };
  struct Verdict {
    enum class Kind { Run, Refuse, Drop };
    Kind kind;
    Handle client;
    std::string_view error;
  };

  Room(Store& store, WhenFull when_full);

  // Before a client's turn: how much it may read, and how much of its replies may be left unsent.
  std::size_t allowance() const;
  // Before a request of this size that may add keys, so that a full cache seldom has to undo one.
  void prepare_write(std::size_t bytes) {
    if (memory_.stored() + bytes + kHeadroom > memory_.ceiling()) make_key_room(bytes + kHeadroom);
  }
  // Whether a client's input may grow by what `need` says, as far as passes go.
  bool may_receive(Handle client, const Need& need);
  // Whether memory can be set aside for input that is only announced, at no cost to keys or clients.
  bool can_set_aside(std::size_t bytes) const { return memory_.buffers() + bytes <= 2 * tolerance(); }

  // Does what can be done for a need at once.
  Answer ask(const Need& need);
  // `again` keeps the place of a client whose room proved too little.
  void wait(Handle client, const Need& need, bool again);
  void stop_waiting(Handle client);

  // After a client's turn, and at its end.
  void note(Handle client, Holding holding) {
    if (!holding.is_trivial() || !holders_.empty()) holders_.update(client, holding);
  }
  void forget(Handle client);

  // Between turns: call this until it gives no verdict, and carry out each before the next call.
  std::optional<Verdict> next_verdict(const Clients& clients, Instant now);
  // When to do that again, if nothing happens first.
  Instant next_look() const;

  bool evicts() const { return store_.when_full() != WhenFull::Refuse; }

  // Frees memory that is only kept for speed.
  std::function<void()> free_idle = [] {};

 private:
  static constexpr std::size_t kHeadroom = 8 * kKiB;

  struct Waiter {
    Handle client;
    Need need;
    std::uint64_t arrival;
  };
  enum class Outlook { Fits, DropOne, WaitForMoving, WaitForWaiting, Hopeless };

  std::size_t half() const { return memory_.usable() / 2; }
  // What clients may hold together before anything is done about them.
  std::size_t tolerance() const { return memory_.usable() / 32; }
  // And what one that does not read may be sent.
  std::size_t most_mail() const { return std::min(tolerance(), 32 * kMiB); }
  bool needs_pass(const Holders::Holder& holder, const Need& need) const;
  Verdict refuse(const Waiter& waiter) const;

  void put_newest_first();
  std::optional<Verdict> serve_line();
  Outlook make_room(const Need& need, const Holders::Others& others);
  bool make_key_room(std::size_t bytes, std::span<const std::uint64_t> spared = {});
  bool free_dead_keys();
  bool evict_key(std::span<const std::uint64_t> spared);
  void earn_looks(std::int64_t looks);

  Store& store_;
  Memory& memory_;
  Holders holders_;
  std::deque<Waiter> line_;
  std::uint64_t arrivals_ = 0;
  Instant last_look_;
  std::int64_t looks_earned_ = 0;
};

}  // namespace miftah
