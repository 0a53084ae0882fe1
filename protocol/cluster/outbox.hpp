#pragma once

#include "protocol/call.hpp"
#include "protocol/cluster/slots.hpp"

namespace miftah {

// Published messages on their way to the other shards, as CLUSTER RELAY requests. They leave in batches, each
// once the writes before it are safe. One batch waits while the next fills.
class Outbox {
 public:
  explicit Outbox(Service& service)
      : service_(service), filling_(service.store.memory()), waiting_(service.store.memory()) {}

  // Takes the message of a PUBLISH, unless its attempt is undone. `origin` is a slot of this shard.
  void add(const Call& call, HashSlot origin);

  bool has_work() const {
    return waiting_.empty() ? !filling_.empty() : service_.gate(awaited_) != Gate::Wait;
  }
  // Calls send(requests, how many) if a batch may leave, and forgets that batch.
  void dispatch(const std::function<void(std::string_view, std::size_t)>& send);

  // How many bytes may wait here, and on all the links together. What comes after that is dropped.
  std::size_t allowance() const { return service_.store.memory().limit / 16; }

  std::uint64_t dropped = 0;  // messages that some server may have missed

 private:
  Service& service_;
  Buffer filling_;
  Buffer waiting_;
  std::size_t filled_count_ = 0;
  std::size_t waiting_count_ = 0;
  Ticket latest_;
  Ticket awaited_;
};

}  // namespace miftah
