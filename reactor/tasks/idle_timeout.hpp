#pragma once

#include <map>

#include "reactor/connections.hpp"
#include "reactor/executor.hpp"

namespace miftah {

// Closes the clients that have been idle for longer than the `timeout` setting. It looks once a second, and
// never while the setting is 0.
class IdleTimeout : public Task {
 public:
  IdleTimeout(Service& service, const Connections& connections)
      : service_(service), connections_(connections) {}

  Instant next_turn(Instant now) const override;
  Poll<Done> poll(Instant now) override;

 private:
  using BytesByClient = std::map<std::uint64_t, std::uint64_t>;

  Service& service_;
  const Connections& connections_;
  Instant next_look_;
  BytesByClient transfers_;  // how far the unfinished requests and replies had got at the last look
};

}  // namespace miftah
