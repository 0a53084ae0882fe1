#pragma once

#include "protocol/service.hpp"

namespace miftah {

struct Call;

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

  // False if it was undone.
  [[nodiscard]] bool run(const Call& call);
  const Failure& failure() const { return failure_; }

  // From here on, the store and the client's mode are put back if the attempt fails.
  void make_undoable(const Call& call);
  // For anything else. The first kind runs in reverse. Neither may throw.
  void when_undone(std::function<void()> action) { add(when_undone_, std::move(action)); }
  void when_done(std::function<void()> action) { add(when_done_, std::move(action)); }

  // Decided beforehand, so that a journal that fails midway never cuts a transaction in two.
  bool writable = true;
  bool wrote = false;                      // since the session's turn began
  bool storing = false;                    // a command that writes is running
  std::chrono::nanoseconds script_time{};  // including that of the same request's earlier attempts

 private:
  struct Start {
    Output::Mark output;
    Statistics::Work work;
    std::size_t used;
  };

  using Actions = std::vector<std::function<void()>>;

  void add(Actions& actions, std::function<void()> action) {
    actions.push_back(std::move(action));
    unsettled_ = true;
  }
  void keep(Store& store);
  [[gnu::cold, gnu::noinline]] void undo(const Call& call, const Start& start);

  Client::Mode mode_;
  bool unsettled_ = false;
  Actions when_undone_;
  Actions when_done_;
  Failure failure_;
};

}  // namespace miftah
