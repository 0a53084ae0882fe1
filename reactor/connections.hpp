#pragma once

#include <deque>

#include "reactor/connection.hpp"
#include "reactor/tls/handshakes.hpp"

namespace miftah {

// Owns the connections, and decides whose turn it is.
class Connections : private Clients {
 public:
  explicit Connections(Service& service);
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;

  // It speaks TLS if it is given a context.
  void add(Descriptor socket, bool surplus, tls::Context* tls);
  // False if the descriptor is not a connection's.
  bool note_events(int descriptor, std::uint32_t events);

  // Gives each ready connection one turn, until the time is up or the journal has enough to write.
  void serve_ready(Instant until);
  // At least one handshake gets a step.
  void shake_hands(Instant until);
  // Gives a turn to those whose replies the journal no longer holds back: now, or later if the time is up.
  void release_held(Clock::duration time);
  void time_out_overdue(Instant now);
  // Does what the memory policy decides for the clients that wait for room.
  void make_room(Instant now, Instant until);
  // Gives a turn to the clients that commands or tasks have named.
  void wake_named();
  // Sends replicas what is still owed to them, as far as their sockets take it.
  void flush_replicas();

  // By descriptor, so some are null.
  std::span<const std::unique_ptr<Connection>> all() const { return by_descriptor_; }
  std::size_t size() const { return size_; }
  bool any_ready() const { return !ready_.empty() || handshakes_.can_step() || verdicts_left_; }
  Instant next_deadline() const;

 private:
  void read_ahead(std::size_t count);
  void take_turn(Connection& connection);
  void make_ready(Connection& connection);
  void remove(Connection& connection);
  Holding holding(Handle client) const override { return by_descriptor_[client]->holding(); }
  Traffic traffic(Handle client) const override { return by_descriptor_[client]->traffic(); }
  std::vector<Peer> list_peers();

  Workspace workspace_;
  std::vector<std::unique_ptr<Connection>> by_descriptor_;
  std::size_t size_ = 0;
  std::deque<Connection*> ready_;
  std::deque<Connection*> held_;
  tls::Handshakes handshakes_;
  bool verdicts_left_ = false;
  Instant next_deadline_ = Instant::max();
};

}  // namespace miftah
