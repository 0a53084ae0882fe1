#pragma once

#include <unordered_map>

#include "protocol/room/pace.hpp"

namespace miftah {

// Names a connection while it lasts.
using Handle = int;

// The memory that one client holds.
struct Holding {
  static constexpr std::size_t kTrivialBytes = kKiB;  // any client may always hold this much

  std::size_t bytes() const { return input + output + lasting; }
  bool is_trivial() const { return bytes() <= kTrivialBytes && unsent <= kTrivialBytes; }

  std::size_t input = 0;    // requests that have not run
  std::size_t output = 0;   // replies that are not sent
  std::size_t lasting = 0;  // what no progress frees, such as watches
  std::size_t unsent = 0;   // the replies' length, with the values that they share with the store
  std::size_t mail = 0;     // the part of that which the client did not ask for, and which may grow for ever
};

// What the reactor can tell about a client.
class Clients {
 public:
  virtual ~Clients() = default;
  virtual Holding holding(Handle client) const = 0;
  virtual Traffic traffic(Handle client) const = 0;
};

// The clients that hold more than a trivial amount or wait for memory, and their passes.
//
// Input is freed only once all of it has come, so clients that each had a part could wait for each other for
// ever. Input that grows large therefore needs a pass. A value that will be stored where it is received gets
// one for its size. For anything else there is a single pass, of any size.
class Holders {
 public:
  static constexpr std::size_t kAnySize = SIZE_MAX;

  struct Holder {
    // It is freeing memory by itself.
    bool reads() const { return holding.unsent > 0 && !pace.deaf(); }

    Holding holding;
    Pace pace;
    std::size_t pass = 0;
    bool waiting = false;
  };
  // What all but one client hold.
  struct Others {
    std::size_t moving = 0;
    std::size_t waiting = 0;
    std::size_t stalled = 0;
    std::size_t mail = 0;  // the most that any one has
    std::optional<Handle> largest_stalled;
  };

  bool empty() const { return all_.empty(); }
  Holder& operator[](Handle client) { return all_[client]; }
  Holder* find(Handle client);
  void update(Handle client, Holding holding);
  Others others_than(Handle client) const;

  // A reply comes to hold a value when the store drops it, without its client having a turn.
  void refresh(const Clients& clients);
  // Asks every socket. True if a client lost its pass by stalling.
  bool sample(const Clients& clients, Instant now);

  // A client that has stopped reading, and has more mail than this.
  std::optional<Handle> deaf_with_mail(std::size_t bytes) const;

  // False if the passes of this kind are taken. Those for a size share `budget`.
  bool give_pass(Holder& holder, std::size_t size, std::size_t budget);
  std::size_t input_without_pass() const { return input_without_pass_; }

 private:
  void take_pass(Holder& holder);

  std::unordered_map<Handle, Holder> all_;
  std::size_t input_without_pass_ = 0;
  std::size_t sized_passes_ = 0;
  bool any_size_taken_ = false;
};

}  // namespace miftah
