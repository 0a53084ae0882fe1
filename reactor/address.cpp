#include "reactor/address.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <stdexcept>

#include "protocol/text.hpp"

namespace miftah {

std::vector<Address> Address::resolve(const std::string& host) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string bare = bracketed ? host.substr(1, host.size() - 2) : host;
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(bare.c_str(), nullptr, &hints, &found); error != 0) {
    throw std::runtime_error(fmt::format("cannot bind to '{}': {}", host, ::gai_strerror(error)));
  }
  std::vector<Address> addresses;
  for (const addrinfo* entry = found; entry != nullptr; entry = entry->ai_next) {
    Address& address = addresses.emplace_back();
    std::memcpy(&address.storage_, entry->ai_addr, entry->ai_addrlen);
    address.size_ = entry->ai_addrlen;
  }
  ::freeaddrinfo(found);
  return addresses;
}

Address Address::of_path(const std::string& path) {
  Address address;
  auto& local = address.as<sockaddr_un>();
  if (path.size() >= sizeof local.sun_path) {
    throw std::runtime_error(
        fmt::format("the Unix socket's path is longer than {} bytes", sizeof local.sun_path - 1));
  }
  local.sun_family = AF_UNIX;
  path.copy(local.sun_path, path.size());
  address.size_ = sizeof local;
  return address;
}

Address Address::local_end(int socket) {
  Address address;
  ::getsockname(socket, &address.as<sockaddr>(), &address.size_);
  return address;
}

Address Address::remote_end(int socket) {
  Address address;
  ::getpeername(socket, &address.as<sockaddr>(), &address.size_);
  return address;
}

bool Address::is_loopback() const {
  if (family() == AF_INET) return ntohl(as<sockaddr_in>().sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  return family() == AF_UNIX || IN6_IS_ADDR_LOOPBACK(&as<sockaddr_in6>().sin6_addr);
}

std::uint16_t Address::port() const {
  return ntohs(family() == AF_INET ? as<sockaddr_in>().sin_port : as<sockaddr_in6>().sin6_port);
}

void Address::set_port(std::uint16_t port) {
  (family() == AF_INET ? as<sockaddr_in>().sin_port : as<sockaddr_in6>().sin6_port) = htons(port);
}

std::string Address::text() const {
  if (family() == AF_UNIX) return printable(as<sockaddr_un>().sun_path);
  std::array<char, NI_MAXHOST> host{};
  ::getnameinfo(raw(), size_, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return family() == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port())
                              : fmt::format("{}:{}", host.data(), port());
}

}  // namespace miftah
