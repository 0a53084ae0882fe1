#pragma once

#include <deque>
#include <unordered_map>

#include "protocol/command.hpp"
#include "protocol/room/pace.hpp"
#include "store/store.hpp"

namespace miftah {

// Names a connection while it lasts.
using Handle = int;

enum class WhenFull { Refuse, Evict };

constexpr std::string_view kStoreFull = "OOM command not allowed when used memory > 'maxmemory'.";
constexpr std::string_view kCanNeverFit = "OOM the value is too large for 'maxmemory'";
constexpr std::string_view kBuffersFull = "OOM client buffers are out of memory under 'maxmemory'";

// What a client could not get.
struct Need {
  static constexpr std::size_t kOpenEnded = SIZE_MAX / 2;

  std::size_t bytes = 0;   // the least free memory with which it can get further
  std::size_t taken = 0;   // the part of that which it had already
  std::size_t keys = 0;    // room under the keys' ceiling
  std::size_t buffer = 0;  // the size of the request or the reply that it is for, if it is for one
  bool to_store = false;
  // For input: how much more of it is to come, if the request has said so.
  std::optional<std::size_t> input;
};

struct Holding {
  // A client may always hold this much.
  static constexpr std::size_t kTrivialBytes = kKiB;

  std::size_t input = 0;   // requests that have not run
  std::size_t output = 0;  // replies that are not sent
  std::size_t unsent =
      0;  // the same with the values that they share with the store, which may yet drop those

  bool is_trivial() const { return input + std::max(output, unsent) <= kTrivialBytes; }
};

// The memory policy: who gives way when something does not fit, and who waits. It acts only between
// commands, and touches no connection: it returns a verdict for the reactor to carry out.
class Room {
 public:
  using Instant = Pace::Instant;

  class Clients {
   public:
    virtual ~Clients() = default;
    virtual Holding holding(Handle client) const = 0;
    virtual Traffic traffic(Handle client) const = 0;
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
  // Before a request of this size that may write, so that a full cache seldom has to undo one. Deadlines and
  // renames may pass the ceiling a little, so that a full store can be told what to drop.
  void prepare_write(Effect effect, std::size_t bytes) {
    const std::size_t ceiling = memory_.ceiling();
    store_.set_ceiling(effect == Effect::Changes ? ceiling + memory_.margin() : ceiling);
    if (memory_.stored() + bytes + kHeadroom > ceiling && effect != Effect::Changes)
      make_key_room(bytes + kHeadroom);
  }
  // Whether a client that holds input may take `bytes` more, with `to_come` still to come in all.
  bool may_receive(Handle client, std::size_t bytes, std::size_t to_come);
  // Whether memory can be set aside for input that is only announced, at no cost to keys or clients.
  bool can_set_aside(std::size_t bytes) const { return memory_.buffers() + bytes <= memory_.limit / 16; }

  // Does what can be done for a need at once. It may be met, have to wait(), or be refused with this error.
  struct Answer {
    bool must_wait = false;
    std::string_view refusal;
  };
  Answer ask(const Need& need);
  // `again` keeps the place of a client whose room proved too little.
  void wait(Handle client, const Need& need, bool again);
  void stop_waiting(Handle client);

  // After a client's turn, and at its end.
  void note(Handle client, Holding holding) {
    if (!holding.is_trivial() || !holders_.empty()) update(client, holding);
  }
  void forget(Handle client);

  // Between turns: call this until it gives no verdict, and carry out each before the next call.
  std::optional<Verdict> next_verdict(const Clients& clients, Instant now);
  // When to do that again, if nothing happens first.
  Instant next_look() const;

  bool evicts() const { return when_full_ == WhenFull::Evict; }

 private:
  static constexpr std::size_t kHeadroom = 8 * kKiB;

  struct Holder {
    std::size_t bytes() const { return holding.input + holding.output; }
    // It frees memory by itself if left alone.
    bool reads() const { return holding.unsent > 0 && !pace.deaf(); }

    Holding holding;
    Pace pace;
    bool waiting = false;
    bool announced = false;  // the rest of its input is known, and fits
  };
  struct Waiter {
    Handle client;
    Need need;
  };
  // What all but one client hold.
  struct Others {
    std::size_t moving = 0;
    std::size_t stalled = 0;
    std::optional<Handle> largest_stalled;
  };

  std::size_t half() const { return memory_.usable() / 2; }
  // What clients may hold together before anything is done about them.
  std::size_t tolerance() const { return memory_.usable() / 32; }
  void update(Handle client, Holding holding);
  void look_at(const Clients& clients, Instant now);
  Others others_than(const Waiter& waiter) const;
  std::string_view cause(const Need& need) const;

  std::optional<Verdict> serve_line();
  std::optional<Verdict> make_room(const Waiter& waiter);
  bool make_key_room(std::size_t bytes);
  bool free_dead_keys();
  bool evict_key();

  Store& store_;
  Memory& memory_;
  WhenFull when_full_;
  std::unordered_map<Handle, Holder> holders_;
  std::size_t input_held_ = 0;
  std::deque<Waiter> line_;
  Instant last_look_;
  std::size_t evictions_before_sweep_ = 0;
};

}  // namespace miftah
