#include "reactor/links/link.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>

#include <cstring>

namespace miftah {
namespace {

constexpr std::size_t kBytesPerTurn = 128 * kKiB;

}  // namespace

void Link::open(const Endpoint& endpoint) {
  close();
  if (endpoint != resolved_ || Clock::now() > resolved_at_ + std::chrono::seconds(10)) {
    if (std::exchange(resolved_, endpoint) != endpoint) addresses_.clear();
    try {
      addresses_ = Address::resolve(endpoint.host);
    } catch (const std::runtime_error& error) {
      spdlog::debug("{}", error.what());  // any earlier addresses may still do
    }
    resolved_at_ = Clock::now();
  }
  if (addresses_.empty()) return fail("its name cannot be resolved");
  Address& address = addresses_[attempts_++ % addresses_.size()];
  address.set_port(endpoint.port);
  Descriptor opened(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!opened || ::setsockopt(opened.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
      (::connect(opened.get(), address.raw(), address.size()) != 0 && errno != EINPROGRESS) ||
      !dialer_.watch(opened.get())) {
    return fail(std::strerror(errno));
  }
  socket_.emplace(std::move(opened));
  dialer_.sockets[socket_->descriptor()] = &*socket_;
  if (dialer_.tls != nullptr) socket_->secure_towards(*dialer_.tls, endpoint.host);
}

void Link::close() {
  if (socket_) dialer_.sockets.erase(socket_->descriptor());
  socket_.reset();
  input.release();
  output.release();
}

void Link::fail(std::string reason) {
  failure_ = std::move(reason);
  close();
}

std::size_t Link::pump() {
  if (!socket_) return 0;
  std::size_t got = 0;
  try {
    if (!output.empty()) output.consume(socket_->send(std::array{output.view()}, kBytesPerTurn));
    if (input.empty() && input.capacity() > 4 * kBytesPerTurn) input.release();
    if (socket_->readable()) {
      input.reserve(kBytesPerTurn,
                    input.size() < 2 * kBytesPerTurn ? Buffer::Booking::Overdraw : Buffer::Booking::Ask);
      got = socket_->receive({input.end(), kBytesPerTurn});
      input.extend_to(input.end() + got);
    }
  } catch (const std::bad_alloc&) {
    fail("there is no memory for what it sends");
    return 0;
  }
  if (socket_->ended()) {
    const std::string_view cause = socket_->broken() ? std::strerror(errno) : "it closed the connection";
    fail(std::string(socket_->failure().empty() ? cause : socket_->failure()));
    return 0;
  }
  return got;
}

}  // namespace miftah
