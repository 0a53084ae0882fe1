#include "reactor/connections.hpp"

#include <ranges>

#include "reactor/address.hpp"

namespace miftah {
namespace {

// Finding the overdue takes a look at every connection, so it is not done more often than this.
constexpr std::chrono::milliseconds kDeadlineGrain{25};
constexpr std::size_t kReadAhead = 16;
constexpr std::size_t kIdleConnectionBytes = sizeof(Connection) + 24;

Instant deadline_of(Connection& connection) {
  return std::min(connection.deadline(), tls::Handshakes::deadline_of(connection.socket()));
}

Connection& take_first(std::deque<Connection*>& list) {
  Connection& first = *list.front();
  list.pop_front();
  return first;
}

}  // namespace

Connections::Connections(Service& service) : workspace_(service) {
  service.list_peers = [this] { return list_peers(); };
  service.address_of = [](Handle client) { return Address::remote_end(client).text(); };
  service.has_hung_up = [this](Handle client) { return by_descriptor_[client]->socket().has_hung_up(); };
}

void Connections::add(Descriptor socket, bool surplus, tls::Context* tls) {
  const auto index = static_cast<std::size_t>(socket.get());
  if (index >= by_descriptor_.size()) by_descriptor_.resize(index + 1);
  by_descriptor_[index] = std::make_unique<Connection>(std::move(socket), workspace_, surplus);
  if (tls != nullptr) by_descriptor_[index]->socket().secure_as_server(*tls);
  next_deadline_ = std::min(next_deadline_, deadline_of(*by_descriptor_[index]));
  ++size_;
  workspace_.service.store.memory().fixed += kIdleConnectionBytes;
}

bool Connections::note_events(int descriptor, std::uint32_t events) {
  const auto index = static_cast<std::size_t>(descriptor);
  if (index >= by_descriptor_.size() || !by_descriptor_[index]) return false;
  by_descriptor_[index]->socket().note_events(events);
  make_ready(*by_descriptor_[index]);
  return true;
}

void Connections::serve_ready(Instant until) {
  const Journal* journal = workspace_.service.journal;
  for (std::size_t served = 0, count = ready_.size(); served < count; ++served) {
    const bool others_wait = served + 1 < count;
    if (others_wait && served % kReadAhead == 0) read_ahead(std::min(count - served, kReadAhead));
    Connection& connection = take_first(ready_);
    connection.on_ready_list = false;
    take_turn(connection);
    if (others_wait && (Clock::now() >= until || (journal != nullptr && journal->wants_commit()))) return;
  }
}

void Connections::shake_hands(Instant until) {
  while (handshakes_.can_step()) {
    if (Connection* connection = handshakes_.step(workspace_.service.room)) make_ready(*connection);
    if (Clock::now() >= until) return;
  }
}

// A client with one request in flight has no others to overlap its cache misses with, except other clients'.
void Connections::read_ahead(std::size_t count) {
  const auto next = std::views::counted(ready_.begin(), static_cast<std::ptrdiff_t>(count));
  for (const Connection* connection : next) {
    prefetch(connection);
    prefetch_rest(reinterpret_cast<const char*>(connection), sizeof *connection);
  }
  std::array<Key, kReadAhead> keys;
  std::size_t known = 0;
  for (Connection* connection : next) {
    if (const std::optional<Key> key = connection->read_ahead()) keys[known++] = *key;
  }
  workspace_.service.store.visit_ahead({keys.data(), known}, [](std::size_t /*index*/) { return true; });
}

void Connections::release_held(Clock::duration time) {
  if (held_.empty()) return;
  const Instant until = Clock::now() + time;
  for (std::size_t waiting = held_.size(); waiting > 0; --waiting) {
    Connection& connection = take_first(held_);
    if (connection.is_held()) {
      held_.push_back(&connection);
      continue;
    }
    connection.on_held_list = false;
    if (Clock::now() < until) {
      take_turn(connection);
    } else {
      make_ready(connection);
    }
  }
}

void Connections::take_turn(Connection& connection) {
  Connection::Turn turn = Connection::Turn::Finished;
  try {
    turn = connection.advance();
    workspace_.service.room.note(connection.socket().descriptor(), connection.holding());
  } catch (const std::bad_alloc&) {
    turn = Connection::Turn::Finished;  // the system refused even what the limit allows
  }
  workspace_.reset();
  wake_named();
  next_deadline_ = std::min(next_deadline_, connection.deadline());
  switch (turn) {
    case Connection::Turn::Waiting: break;
    case Connection::Turn::Yielded: make_ready(connection); break;
    case Connection::Turn::Held:
      if (!std::exchange(connection.on_held_list, true)) held_.push_back(&connection);
      break;
    case Connection::Turn::Finished: remove(connection); break;
  }
}

void Connections::make_ready(Connection& connection) {
  if (std::exchange(connection.on_ready_list, true)) return;
  connection.socket().is_shaking_hands() ? handshakes_.add(connection) : ready_.push_back(&connection);
}

void Connections::remove(Connection& connection) {
  if (connection.on_ready_list && std::erase(ready_, &connection) == 0) handshakes_.remove(connection);
  if (connection.on_held_list) std::erase(held_, &connection);
  by_descriptor_[connection.socket().descriptor()].reset();
  --size_;
  workspace_.service.store.memory().fixed -= kIdleConnectionBytes;
}

Instant Connections::next_deadline() const {
  return std::min({next_deadline_, workspace_.service.room.next_look(), workspace_.service.next_timeout()});
}

void Connections::time_out_overdue(Instant now) {
  workspace_.service.time_out(now);
  wake_named();
  if (now < next_deadline_) return;
  next_deadline_ = Instant::max();
  for (const auto& connection : by_descriptor_) {
    if (!connection) continue;
    if (tls::Handshakes::deadline_of(connection->socket()) <= now) {
      handshakes_.time_out(connection->socket());
      make_ready(*connection);
    }
    if (connection->deadline() <= now) {
      connection->time_out();
      make_ready(*connection);
    }
    next_deadline_ = std::min(next_deadline_, std::max(deadline_of(*connection), now + kDeadlineGrain));
  }
}

void Connections::make_room(Instant now, Instant until) {
  for (verdicts_left_ = false; !verdicts_left_; now = Clock::now(), verdicts_left_ = now >= until) {
    const auto verdict = workspace_.service.room.next_verdict(*this, now);
    if (!verdict) return;
    Connection& connection = *by_descriptor_[verdict->client];
    if (verdict->kind == Room::Verdict::Kind::Drop) {
      connection.session().note_eviction(connection.holding().bytes());
      connection.drop(kBuffersFull);
    } else {
      connection.session().resume(verdict->error);
    }
    take_turn(connection);  // at once, before others can take the room
  }
}

void Connections::wake_named() {
  for (const Handle client : workspace_.service.woken) {
    Connection& connection = *by_descriptor_[client];
    const Client& named = connection.session().client();
    if (named.mailbox) named.mailbox->named = false;
    if (named.killed) connection.drop();
    make_ready(connection);
  }
  workspace_.service.woken.clear();
}

void Connections::flush_replicas() {
  constexpr int kTurns = 64;  // enough to fill a socket's buffer
  for (const auto& connection : by_descriptor_) {
    for (int turn = 0; turn < kTurns && connection && connection->session().client().is_replica; ++turn) {
      take_turn(*connection);
    }
  }
}

std::vector<Peer> Connections::list_peers() {
  std::vector<Peer> peers;
  for (const auto& connection : by_descriptor_) {
    if (connection && connection->is_client()) peers.push_back(connection->describe());
  }
  return peers;
}

}  // namespace miftah
