#include "reactor/tls/handshakes.hpp"

#include <spdlog/spdlog.h>

#include "reactor/address.hpp"
#include "reactor/tls/stream.hpp"

namespace miftah::tls {
namespace {

// About what a session takes, for which a full cache gives up keys.
constexpr std::size_t kSessionBytes = 16 * kKiB;

}  // namespace

Instant Handshakes::deadline_of(const Socket& socket) {
  return socket.is_shaking_hands() ? socket.tls_->handshake_deadline() : Instant::max();
}

bool Handshakes::must_queue(const Socket& socket) {
  return socket.is_shaking_hands() && socket.tls_->must_queue();
}

void Handshakes::remove(Connection& connection) {
  std::erase(ready_, &connection);
  std::erase(queued_, &connection);
}

bool Handshakes::can_step() const {
  return !ready_.empty() || (!queued_.empty() && !must_queue(queued_.front()->socket()));
}

Connection* Handshakes::step(Room& room) {
  while (can_step()) {
    std::deque<Connection*>& line = ready_.empty() ? queued_ : ready_;
    Connection* connection = line.front();
    line.pop_front();
    Socket& socket = connection->socket();
    if (must_queue(socket)) {
      queued_.push_back(connection);
      continue;
    }
    connection->on_ready_list = false;
    if (socket.is_shaking_hands()) shake_hands(socket, room);
    return !socket.is_shaking_hands() || socket.readable() ? connection : nullptr;
  }
  return nullptr;
}

void Handshakes::shake_hands(Socket& socket, Room& room) {
  try {
    room.prepare_write(kSessionBytes);
    socket.tls_->shake_hands(socket);
  } catch (const std::bad_alloc&) {
    socket.give_up();
  }
  note_failure(socket);
}

void Handshakes::time_out(Socket& socket) {
  socket.tls_->fail(socket, "the handshake took too long");
  note_failure(socket);
}

// A probe that connects and then resets has not tried to shake hands.
void Handshakes::note_failure(const Socket& socket) {
  if (socket.failure().empty() || socket.was_reset() || !log_.allows()) return;
  spdlog::warn("closed a connection to the TLS port from {}: {}",
               Address::remote_end(socket.descriptor()).text(), socket.failure());
}

}  // namespace miftah::tls
