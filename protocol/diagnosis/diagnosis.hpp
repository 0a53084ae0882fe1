#pragma once

#include <set>

#include "protocol/diagnosis/monitors.hpp"
#include "protocol/diagnosis/slow_log.hpp"
#include "protocol/diagnosis/tally.hpp"

namespace miftah {

// The door to all that tells an operator what clients do. The usual command does not come here: it adds one
// to Statistics::calls, and shares a reading of the clock with its neighbours. What the flattened path of a
// request calls is kept out of line.
class Diagnosis {
 public:
  // The requests that ran between two readings of the clock.
  struct Stretch {
    std::chrono::microseconds time;
    const Client& client;
    Args last;
    bool is_due_to_last;         // it was alone, or of a kind that may take long
    const CommandSpec& sampled;  // any one of them
  };
  using Field = std::function<void(std::string_view name, std::string_view value)>;

  explicit Diagnosis(Service& service);

  // Runs a transaction, a script and the commands in them; and while there is a monitor, every command.
  [[gnu::noinline]] void run(const Call& call);
  [[gnu::noinline]] void end_attempt(bool kept);

  // These three take the error from the reply. The last is for what is no command at all.
  [[gnu::noinline]] void note_failure(const Call& call);
  [[gnu::noinline]] void note_rejection(const Call& call);
  [[gnu::noinline]] void note_bad_request(Reply& reply, Args args = {});
  // Logs the first use of a command, or of a subcommand of `parent`, that is not offered.
  [[gnu::noinline]] void note_unknown(std::string_view name, std::string_view parent = {});

  bool times_each_command() const {
    const std::chrono::microseconds threshold = service_.settings.slow_threshold;
    return suspicion_ > 0 || (threshold.count() >= 0 && threshold < kLongestUsualStretch);
  }
  // Picks one of so many requests, without favouring a place in a pipeline.
  std::size_t sample(std::size_t count) {
    phase_ += 0x9E3779B9;
    return std::uint64_t{phase_} * count >> 32;
  }
  [[gnu::noinline]] void note_time(const Stretch& stretch);

  void start_monitoring(Client& client);
  [[gnu::noinline]] void forget(Client& client);

  void list_commands(const Field& field) const;
  void list_errors(const Field& field) const;
  std::uint64_t error_replies() const;
  // The store's counters since the last reset.
  std::uint64_t expired_keys() const { return service_.store.counters().expired - at_reset_.expired; }
  std::uint64_t evicted_keys() const { return service_.store.counters().evicted - at_reset_.evicted; }
  std::uint64_t accepted_connections() const;
  void reset_statistics();

  SlowLog slow_log;

 private:
  static constexpr std::chrono::microseconds kLongestUsualStretch{100};

  Tally& tally() { return in_attempt_ ? tentative_ : kept_; }
  void run_timed(const Call& call);

  Service& service_;
  Monitors monitors_;
  Tally kept_;
  Tally tentative_;
  bool in_attempt_ = false;
  std::int64_t first_slow_id_ = 0;                // of the attempt
  const std::string_view* not_to_log_ = nullptr;  // the words of a request that is no entry for the slow log
  std::size_t suspicion_ = 0;                     // so many more commands are timed one by one
  std::uint32_t phase_ = 0;
  Store::Counters at_reset_;
  std::uint64_t connections_at_reset_ = 0;
  std::set<std::string> unknown_names_;
};

}  // namespace miftah
