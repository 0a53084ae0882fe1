#include "reactor/tasks/idle_timeout.hpp"

namespace miftah {
namespace {

using namespace std::chrono_literals;

// Its silence is no sign that it has gone.
bool waits_for_server(Connection& connection) {
  const Client& client = connection.session().client();
  return client.wait || client.mode.subscribed || client.monitors || connection.session().paused() ||
         connection.on_held_list;
}

bool is_in_transfer(Connection& connection) {
  return connection.session().kept_input() > 0 || connection.holding().unsent > 0;
}

}  // namespace

Instant IdleTimeout::next_turn(Instant /*now*/) const {
  const bool has_work = service_.settings.idle_timeout > 0s && service_.statistics.connected_clients > 0;
  return has_work ? next_look_ : kWhenWoken;
}

Poll<Done> IdleTimeout::poll(Instant now) {
  next_look_ = now + 1s;
  const Millis time = service_.store.now();
  const Millis limit = std::chrono::milliseconds(service_.settings.idle_timeout).count();
  BytesByClient earlier = std::exchange(transfers_, {});
  for (const auto& connection : connections_.all()) {
    if (!connection || !connection->is_client() || waits_for_server(*connection)) continue;
    Client& client = connection->session().client();
    // A large value moves through the socket's buffers without giving its client a turn, so ask the kernel.
    if (is_in_transfer(*connection)) {
      const auto [sent, read] = connection->socket().peers_progress();
      transfers_[client.id] = sent + read;
      if (earlier[client.id] != transfers_[client.id]) client.active_at = time;
    } else if (earlier.contains(client.id)) {
      client.active_at = time;
    }
    // A request may have come while another client held the server up.
    if (time <= client.active_at + limit || connection->socket().has_unread_input()) continue;
    client.killed = true;
    service_.woken.push_back(client.handle);
  }
  return Poll<Done>::pending();
}

}  // namespace miftah
