#include "reactor/connections.hpp"

#include <ranges>

namespace miftah {
namespace {

// Finding the overdue takes a look at every connection, so it is not done more often than this.
constexpr std::chrono::milliseconds kDeadlineGrain{25};
constexpr std::size_t kReadAhead = 16;

Connection& take_first(std::deque<Connection*>& list) {
  Connection& first = *list.front();
  list.pop_front();
  return first;
}

}  // namespace

Connections::Connections(Service& service) : workspace_(service) {
  service.store.memory().shrink_buffers = [this] { return shrink_buffers(); };
  service.store.memory().list_holders = [this] { return list_holders(); };
  service.list_peers = [this] { return list_peers(); };
}

void Connections::add(Descriptor socket, bool surplus) {
  const auto index = static_cast<std::size_t>(socket.get());
  if (index >= by_descriptor_.size()) by_descriptor_.resize(index + 1);
  by_descriptor_[index] = std::make_unique<Connection>(std::move(socket), workspace_, surplus);
  next_deadline_ = std::min(next_deadline_, by_descriptor_[index]->deadline());
  ++size_;
}

bool Connections::note_events(int descriptor, std::uint32_t events) {
  const auto index = static_cast<std::size_t>(descriptor);
  if (index >= by_descriptor_.size() || !by_descriptor_[index]) return false;
  by_descriptor_[index]->note_events(events);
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
  workspace_.service.store.prefetch_keys({keys.data(), known});
}

void Connections::release_held(Instant until) {
  for (std::size_t waiting = held_.size(); waiting > 0; --waiting) {
    Connection& connection = take_first(held_);
    if (connection.waits_for_journal()) {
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
  running_ = &connection;
  const Connection::Turn turn = connection.advance();
  running_ = nullptr;
  next_deadline_ = std::min(next_deadline_, connection.deadline());
  switch (turn) {
    case Connection::Turn::Waiting: break;
    case Connection::Turn::Yielded: make_ready(connection); break;
    case Connection::Turn::Held:
      if (!std::exchange(connection.on_held_list, true)) held_.push_back(&connection);
      break;
    case Connection::Turn::Finished: remove(connection); break;
  }
  workspace_.service.budget.enforce();
}

void Connections::make_ready(Connection& connection) {
  if (!std::exchange(connection.on_ready_list, true)) ready_.push_back(&connection);
}

void Connections::remove(Connection& connection) {
  if (connection.on_ready_list) std::erase(ready_, &connection);
  if (connection.on_held_list) std::erase(held_, &connection);
  by_descriptor_[connection.descriptor()].reset();
  --size_;
}

void Connections::time_out_overdue(Instant now) {
  if (now < next_deadline_) return;
  next_deadline_ = Instant::max();
  for (const auto& connection : by_descriptor_) {
    if (!connection) continue;
    if (connection->deadline() <= now) {
      connection->time_out();
      make_ready(*connection);
    }
    next_deadline_ = std::min(next_deadline_, std::max(connection->deadline(), now + kDeadlineGrain));
  }
}

bool Connections::shrink_buffers() {
  bool shrank = false;
  for (const auto& connection : by_descriptor_) {
    if (connection && connection.get() != running_) shrank |= connection->shrink();
  }
  return shrank;
}

std::vector<Holder> Connections::list_holders() {
  std::vector<Holder> holders;
  for (const auto& connection : by_descriptor_) {
    if (!connection || connection->held() <= kTrivialHolding) continue;
    holders.push_back({.bytes = connection->held(),
                       .asking = connection.get() == running_,
                       .uploading = connection->is_uploading(),
                       .is_silent = [&connection] { return connection->is_silent(); },
                       .drop =
                           [this, &connection] {
                             std::ignore = connection->out_of_memory();
                             make_ready(*connection);
                           }});
  }
  return holders;
}

std::vector<Peer> Connections::list_peers() {
  std::vector<Peer> peers;
  for (const auto& connection : by_descriptor_) {
    if (!connection || !connection->is_client()) continue;
    peers.emplace_back(connection->describe()).disconnect = [this, &connection] {
      connection->drop();
      make_ready(*connection);
    };
  }
  return peers;
}

}  // namespace miftah
