// The least a server can do: one recv and one send per wake-up, echoing what came. What a request
// costs here is the kernel's share of what it costs anywhere.

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "test/bench/checked.hpp"

namespace miftah::test {
namespace {

int listen_on(uint16_t port) {
  const int listener = checked(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
  const int on = 1;
  checked(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");  // inherited
  checked(setsockopt(listener, IPPROTO_TCP, TCP_CONGESTION, "reno", 4), "setsockopt");    // as miftah does
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  checked(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  checked(listen(listener, SOMAXCONN), "listen");
  return listener;
}

void watch(int poller, int fd) {
  epoll_event event{EPOLLIN | EPOLLRDHUP | EPOLLET, {.fd = fd}};
  checked(epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event), "epoll_ctl");
}

// False when the client is gone. The send blocks, which suits a client that always reads.
bool echo(int fd, std::span<char> buffer) {
  for (;;) {
    const ssize_t got = recv(fd, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (got <= 0) return got < 0 && errno == EAGAIN;
    if (send(fd, buffer.data(), got, MSG_NOSIGNAL) != got) return false;
    if (got < std::ssize(buffer)) return true;
  }
}

[[noreturn]] void serve(uint16_t port) {
  rlimit descriptors{};
  checked(getrlimit(RLIMIT_NOFILE, &descriptors), "getrlimit");
  descriptors.rlim_cur = descriptors.rlim_max;
  checked(setrlimit(RLIMIT_NOFILE, &descriptors), "setrlimit");

  const int listener = listen_on(port);
  const int poller = checked(epoll_create1(0), "epoll_create1");
  watch(poller, listener);
  std::vector<char> buffer(size_t{64} * 1024);
  std::array<epoll_event, 1024> events{};
  for (;;) {
    const int ready = epoll_wait(poller, events.data(), events.size(), -1);
    for (const epoll_event& event : std::span(events).first(std::max(ready, 0))) {
      if (event.data.fd == listener) {
        for (int fd = 0; (fd = accept(listener, nullptr, nullptr)) >= 0;) watch(poller, fd);
      } else if ((event.events & EPOLLRDHUP) || !echo(event.data.fd, buffer)) {
        close(event.data.fd);
      }
    }
  }
}

}  // namespace
}  // namespace miftah::test

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: floor PORT");
  miftah::test::serve(static_cast<uint16_t>(std::stoi(argv[1])));
} catch (const std::exception& error) {
  std::cerr << "floor: " << error.what() << '\n';
  return 1;
}
