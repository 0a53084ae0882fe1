#pragma once

#include "protocol/service.hpp"
#include "reactor/executor.hpp"
#include "reactor/links/link.hpp"

namespace miftah {

class Follower;

// Gives replication its turns, and on a replica keeps the link to the primary.
class PrimaryLink : public Task {
 public:
  PrimaryLink(Service& service, Dialer& dialer) : service_(service), link_(dialer, service.store.memory()) {}

  Instant next_turn(Instant now) const override;
  Poll<Done> poll(Instant now) override;

 private:
  Follower* follower() const;
  bool is_outdated() const;
  void dial(Follower& follower, Instant now);
  void talk(Follower& follower, Instant now);
  void hang_up(Follower& follower, std::string_view reason, Instant now);

  Service& service_;
  Link link_;
  Instant due_;  // the next try, or while linked, the next sign of life
  Instant heard_at_;
};

}  // namespace miftah
