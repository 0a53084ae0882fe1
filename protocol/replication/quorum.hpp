#pragma once

#include "protocol/replication/replicas.hpp"

namespace miftah {

// Knows which replicas count, and so which replies may go out. Sentinel may promote any replica, so a reply
// waits for all that count.
class Quorum {
 public:
  Quorum(Service& service, const ChangeStream& stream, std::list<Replica>& replicas)
      : service_(service), stream_(stream), replicas_(replicas) {}

  static void acknowledge(Replica& replica, std::uint64_t offset, bool is_eligible);
  void review(Instant now);

  // The offset that a reply made now must wait for.
  std::uint64_t ticket() const {
    if (safe_ == kAll) return 0;
    if (is_short_) return service_.wrote ? lost_until_ : 0;  // reads go on
    return stream_.backlog.end();
  }
  Gate gate(std::uint64_t ticket) const;
  // Under `always`, while a replica is missing.
  bool is_short() const { return is_short_; }

  // The handler of WAIT.
  void wait(const Call& call, std::size_t replicas, Millis timeout);
  Instant next_timeout() const;

  // No reply that is waiting will ever be safe.
  void resign();
  void take_office();

 private:
  class Waiter;
  static constexpr std::uint64_t kAll = UINT64_MAX;

  std::size_t replicas_with(std::uint64_t offset) const;
  void recount(Replica& replica, bool is_silent);
  void wake(Waiter& waiter);

  Service& service_;
  const ChangeStream& stream_;
  std::list<Replica>& replicas_;
  std::uint64_t safe_ = kAll;
  std::uint64_t lost_until_ = 0;
  bool is_short_ = false;
  Instant reviewed_at_;
  std::list<Waiter*> waiters_;
};

}  // namespace miftah
