#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "test/support/client.hpp"

namespace miftah::test {

// What one database must hold, for a client that has it to itself. With eviction any key may have gone
// between two steps, which the model learns from the first reply that depends on the key.
class Model {
 public:
  explicit Model(bool evicting) : evicting_(evicting) {}

  // Applies one step, which is a command or all those of a transaction or script, and checks its replies.
  void check(const std::vector<Words>& commands, const std::vector<Reply>& replies);
  // Reads every key and its deadline.
  void check_all(Client& client);
  // Learns which keys are left. From then on none may go.
  void stop_evicting(Client& client);

  // Applies a command as if nothing had been evicted, and returns its reply.
  std::string apply(const Words& command);
  size_t evictions_seen() const { return evictions_seen_; }

 private:
  struct Entry {
    // Shared, so that a model is cheap to copy.
    std::shared_ptr<const std::string> value;
    std::string deadline = "-1";
  };

  void check_one(const Words& command, const std::string& reply);
  std::string reply_to(const Words& command) const;
  std::string value_of(const std::string& name) const;
  void store(const std::string& name, std::string value, std::string deadline);

  bool evicting_;
  std::map<std::string, Entry> entries_;
  // Keys that the current step has seen or written. Nothing is evicted in the middle of a step.
  std::set<std::string> certain_;
  size_t evictions_seen_ = 0;
};

}  // namespace miftah::test
