#include "reactor/listener.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "protocol/settings/settings.hpp"

namespace miftah {
namespace {

Descriptor open_socket(const Address& address) {
  return Descriptor(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// A killed server leaves its socket file behind. One that still answers is not ours to remove.
void remove_if_stale(const Address& address) {
  std::error_code ignored;
  if (!std::filesystem::exists(address.text(), ignored)) return;
  if (!std::filesystem::is_socket(address.text(), ignored)) {
    throw std::runtime_error("cannot listen on " + address.text() + ": it exists, and is not a socket");
  }
  const Descriptor probe = open_socket(address);
  if (probe && ::connect(probe.get(), address.raw(), address.size()) != 0 && errno == ECONNREFUSED) {
    std::filesystem::remove(address.text(), ignored);
  }
}

// Accepted sockets inherit these, which saves each of them the calls.
void set_tcp_options(int socket, const Address& address) {
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket, level, option, &value, sizeof value);
  };
  set(SOL_SOCKET, SO_REUSEADDR, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, kKeepaliveSeconds);
  set(IPPROTO_TCP, TCP_KEEPINTVL, kKeepaliveSeconds / 3);
  set(IPPROTO_TCP, TCP_KEEPCNT, 3);
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  if (address.family() == AF_INET6) set(IPPROTO_IPV6, IPV6_V6ONLY, 1);
  // Loopback has no congestion to control, so take the cheapest method. Every kernel has it.
  constexpr std::string_view kReno = "reno";
  if (address.is_loopback()) ::setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, kReno.data(), kReno.size());
}

std::vector<Listener> listen_once(std::vector<Address>& addresses, std::uint16_t port, bool ipv6_optional) {
  std::vector<Listener> listeners;
  for (Address& address : addresses) {
    address.set_port(port);
    const auto is_same = [&](const Listener& other) { return other.address().text() == address.text(); };
    if (std::ranges::any_of(listeners, is_same)) continue;
    try {
      port = listeners.emplace_back(address).address().port();
    } catch (const std::system_error& error) {
      const bool lacking = error.code() == std::errc::address_family_not_supported ||
                           error.code() == std::errc::address_not_available;
      if (!lacking || !ipv6_optional || address.family() != AF_INET6) throw;
    }
  }
  return listeners;
}

}  // namespace

Listener::Listener(const Address& address) : socket_(open_socket(address)) {
  const int socket_error = errno;
  const std::string failure = "cannot listen on " + address.text();
  if (!socket_) throw std::system_error(socket_error, std::generic_category(), failure);
  if (address.family() == AF_UNIX) {
    remove_if_stale(address);
  } else {
    set_tcp_options(descriptor(), address);
  }
  require(::bind(descriptor(), address.raw(), address.size()) == 0 && ::listen(descriptor(), INT_MAX) == 0,
          failure);
}

Listener::~Listener() {
  if (socket_ && address().family() == AF_UNIX) ::unlink(address().text().c_str());
}

Descriptor Listener::accept() const {
  return Descriptor(::accept4(descriptor(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

std::vector<Listener> listen_on(std::vector<Address> addresses, std::uint16_t port, bool ipv6_optional) {
  // A port that was free on the first address may be taken on the next.
  for (int attempts_left = port == 0 ? 8 : 0;; --attempts_left) {
    try {
      return listen_once(addresses, port, ipv6_optional);
    } catch (const std::system_error& error) {
      if (attempts_left == 0 || error.code() != std::errc::address_in_use) throw;
    }
  }
}

}  // namespace miftah
