#pragma once

#include "protocol/call.hpp"

namespace miftah {

// The clients that sent MONITOR. Lines gather during an attempt and are posted once it has succeeded, so a
// monitor never makes a command wait for memory or fail.
class Monitors {
 public:
  explicit Monitors(Service& service) : service_(service) {}

  bool empty() const { return clients_.empty(); }
  void add(Client& client);
  void forget(Client& client);

  void show(const Call& call);
  void end_attempt(bool kept);

 private:
  Service& service_;
  std::vector<Client*> clients_;
  std::string lines_;  // each is a status reply, which RESP2 and RESP3 spell alike
  std::size_t left_out_ = 0;
};

}  // namespace miftah
