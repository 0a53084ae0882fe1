#pragma once

#include <list>

#include "protocol/service.hpp"
#include "protocol/throttle.hpp"
#include "reactor/executor.hpp"
#include "reactor/links/link.hpp"

namespace miftah {

// Carries published messages to the other shards. A link is opened when there is something to send. Nothing
// is sent twice: what a link holds when it fails is dropped.
class ShardLinks : public Task {
 public:
  ShardLinks(Service& service, Dialer& dialer) : service_(service), dialer_(dialer) {}

  Instant next_turn(Instant now) const override;
  Poll<Done> poll(Instant now) override;

 private:
  struct Route {
    Route(Endpoint to, Dialer& dialer, Memory& memory) : server(std::move(to)), link(dialer, memory) {}

    Endpoint server;
    Link link;
    std::size_t unanswered = 0;
    Instant heard_at;
    Instant closed_until;
    Throttle log;
  };

  void follow_map();
  void send(Route& route, std::string_view requests, std::size_t count, Instant now);
  void talk(Route& route, Instant now);
  void hang_up(Route& route, std::string_view reason, Instant now);
  void drop(Route& route, std::size_t count, std::string_view reason);

  Service& service_;
  Dialer& dialer_;
  std::list<Route> routes_;
};

}  // namespace miftah
