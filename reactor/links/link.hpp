#pragma once

#include <map>

#include "protocol/instant.hpp"
#include "protocol/replication/endpoint.hpp"
#include "reactor/address.hpp"
#include "reactor/socket.hpp"
#include "store/memory/buffer.hpp"

namespace miftah {

// What the links need of the loop.
struct Dialer {
  void note_events(int descriptor, std::uint32_t events) const {
    if (const auto found = sockets.find(descriptor); found != sockets.end())
      found->second->note_events(events);
  }

  std::function<bool(int descriptor)> watch;
  tls::Context* tls = nullptr;
  std::map<int, Socket*> sockets;
};

// A connection that this server opens to another, driven by a Task. What is put in `output` is sent once it
// is connected.
class Link {
 public:
  Link(Dialer& dialer, Memory& memory) : input(memory), output(memory), dialer_(dialer) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { close(); }

  // Looking up a host's name holds the server up, so it is done seldom. If it has several addresses, each
  // call tries the next.
  void open(const Endpoint& endpoint);
  // Empties both buffers.
  void close();
  bool is_open() const { return socket_.has_value(); }

  bool can_move() const {
    return socket_ && (socket_->readable() || socket_->ended() || (socket_->writable() && !output.empty()));
  }
  // Sends and receives a bounded amount, and returns how much came. If the link fails, it is closed.
  std::size_t pump();
  const std::string& failure() const { return failure_; }

  Buffer input;
  Buffer output;

 private:
  void fail(std::string reason);

  Dialer& dialer_;
  std::optional<Socket> socket_;
  Endpoint resolved_;
  std::vector<Address> addresses_;
  Instant resolved_at_;
  std::size_t attempts_ = 0;
  std::string failure_;
};

}  // namespace miftah
