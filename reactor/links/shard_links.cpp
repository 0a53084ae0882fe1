#include "reactor/links/shard_links.hpp"

#include <spdlog/spdlog.h>

#include "protocol/cluster/cluster.hpp"
#include "protocol/text.hpp"

namespace miftah {
namespace {

using namespace std::chrono_literals;

constexpr auto kRedialPause = 100ms;
// Longer than a script may hold a shard up by default.
constexpr auto kSilence = 10s;

}  // namespace

Instant ShardLinks::next_turn(Instant now) const {
  if (service_.cluster->outbox.has_work()) return now;
  Instant due = kWhenWoken;
  for (const Route& route : routes_) {
    if (route.link.can_move()) return now;
    if (route.unanswered > 0) due = std::min(due, route.heard_at + kSilence);
  }
  return due;
}

Poll<Done> ShardLinks::poll(Instant now) {
  service_.cluster->outbox.dispatch([&](std::string_view requests, std::size_t count) {
    follow_map();
    for (Route& route : routes_) send(route, requests, count, now);
  });
  for (Route& route : routes_) {
    if (route.link.is_open()) talk(route, now);
  }
  return Poll<Done>::pending();
}

void ShardLinks::follow_map() {
  const std::vector<Endpoint> wanted = service_.cluster->listeners();
  if (std::ranges::equal(routes_, wanted, {}, &Route::server)) return;
  std::list<Route> former = std::exchange(routes_, {});
  for (const Endpoint& server : wanted) {
    if (const auto kept = std::ranges::find(former, server, &Route::server); kept != former.end()) {
      routes_.splice(routes_.end(), former, kept);
    } else {
      routes_.emplace_back(server, dialer_, service_.store.memory());
    }
  }
  for (Route& route : former) drop(route, route.unanswered, "the map has changed");
}

void ShardLinks::send(Route& route, std::string_view requests, std::size_t count, Instant now) {
  Link& link = route.link;
  if (route.unanswered == 0) route.heard_at = now;
  if (!link.is_open()) {
    if (now < route.closed_until) return drop(route, count, "its link has just failed");
    link.open(route.server);
    if (!link.is_open()) {
      route.unanswered = count;
      return hang_up(route, link.failure(), now);
    }
    const std::string greeting = auth_request(service_.settings);
    link.output.append(greeting, Buffer::Booking::Overdraw);
    route.unanswered = greeting.empty() ? 0 : 1;
  }
  if (link.output.size() > service_.cluster->outbox.allowance() / routes_.size())
    return drop(route, count, "it is too far behind");
  try {
    // A full server must still be heard.
    const bool is_small = link.output.size() + requests.size() <= Memory::kSmallBooking;
    link.output.append(requests, is_small ? Buffer::Booking::Overdraw : Buffer::Booking::Ask);
    route.unanswered += count;
  } catch (const std::bad_alloc&) {
    drop(route, count, "there is no memory for them");
  }
}

// Each request is answered with one line.
void ShardLinks::talk(Route& route, Instant now) {
  Link& link = route.link;
  if (link.pump() > 0) route.heard_at = now;
  if (!link.is_open()) return hang_up(route, link.failure(), now);
  for (std::size_t end = 0; (end = link.input.view().find("\r\n")) != std::string_view::npos;) {
    const std::string_view line = link.input.view().substr(0, end);
    if (route.unanswered == 0) return hang_up(route, printable(line), now);
    if (line != "+OK") drop(route, 1, printable(line));
    --route.unanswered;
    link.input.consume(end + 2);
  }
  if (route.unanswered > 0 && now - route.heard_at >= kSilence) return hang_up(route, "it is silent", now);
  if (link.input.empty()) link.input.release();
  if (link.output.empty()) link.output.release();
}

// A link that is closed while idle has lost nothing, and may be opened again at once.
void ShardLinks::hang_up(Route& route, std::string_view reason, Instant now) {
  if (route.unanswered > 0) route.closed_until = now + kRedialPause;
  drop(route, std::exchange(route.unanswered, 0), reason);
  route.link.close();
}

void ShardLinks::drop(Route& route, std::size_t count, std::string_view reason) {
  service_.cluster->outbox.dropped += count;
  if (count > 0 && route.log.allows())
    spdlog::warn("dropped messages for {}: {}", route.server.text(), reason);
}

}  // namespace miftah
