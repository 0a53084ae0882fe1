#pragma once

#include "protocol/service.hpp"

namespace miftah {

struct Call;
class Session;

// Thrown to undo the attempt, and to answer with this error in place of trying again.
struct Stopped {
  std::string error;
};

// One try at a command, a transaction or a script, on the memory that is free. Nothing gives way while it
// runs. It happens whole, or it is undone and its reply rewound.
class Attempt {
 public:
  // Why it was undone: the error to give, unless there is a need that can be met.
  struct Failure {
    std::optional<Need> need;
    std::string error;
  };

  explicit Attempt(Memory& memory) : memory_(memory) {}

  // False if it was undone.
  [[nodiscard]] bool run(const Call& call);
  const Failure& failure() const { return failure_; }

  // From here on, the store and the client's mode are put back if the attempt fails.
  [[gnu::noinline]] void make_undoable(const Call& call);
  // For anything else. The first kind runs in reverse. Neither may throw. `bytes` is what an action keeps.
  void when_undone(std::function<void()> action, std::size_t bytes = 0) {
    add(when_undone_, std::move(action), bytes);
  }
  void when_done(std::function<void()> action, std::size_t bytes = 0) {
    add(when_done_, std::move(action), bytes);
  }
  // Before each command that writes.
  void note_write(const Call& call);

  const Call* request = nullptr;  // as the client sent it, while others may run within it
  Session* session = nullptr;
  // Decided beforehand, so that a journal that fails midway never cuts a transaction in two.
  bool writable = true;
  bool storing = false;                    // a command that writes is running
  std::chrono::nanoseconds script_time{};  // including that of the same request's earlier attempts

 private:
  // What make_undoable() saw.
  struct Before {
    Client::Mode mode;
    Statistics::Work work;
    std::size_t memory_used = 0;
  };
  using Actions = std::vector<std::function<void()>>;

  void add(Actions& actions, std::function<void()> action, std::size_t bytes);
  void forget_actions();
  [[gnu::noinline]] void keep(Store& store);
  [[gnu::cold, gnu::noinline]] void undo(const Call& call, Output::Mark start);

  Memory& memory_;
  Before before_;
  bool adds_ = false;
  std::size_t booked_ = 0;  // for the actions
  bool unsettled_ = false;
  Actions when_undone_;
  Actions when_done_;
  Failure failure_;
};

}  // namespace miftah
