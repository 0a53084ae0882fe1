#pragma once

#include <deque>

#include "reactor/connection.hpp"

namespace miftah::tls {

// The accepted connections that are shaking hands. That is slow, so they have a line of their own in place of
// the ready list.
class Handshakes {
 public:
  // Instant::max() unless it is shaking hands.
  static Instant deadline_of(const Socket& socket);

  void add(Connection& connection) { ready_.push_back(&connection); }
  void remove(Connection& connection);

  bool can_step() const;
  // Takes the next handshake one read further, and returns its connection if that needs another turn.
  Connection* step(Room& room);
  // For a socket that is past its deadline. Its connection then needs a turn.
  void time_out(Socket& socket);

 private:
  static bool must_queue(const Socket& socket);
  void shake_hands(Socket& socket, Room& room);
  void note_failure(const Socket& socket);

  std::deque<Connection*> ready_;
  std::deque<Connection*> queued_;  // until fewer handshakes are open
  Throttle log_;
};

}  // namespace miftah::tls
