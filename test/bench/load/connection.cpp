#include "test/bench/load/connection.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "test/bench/checked.hpp"

namespace miftah::test {
namespace {

template <typename Address>
int connect_to(int family, const Address& address) {
  const int fd = checked(socket(family, SOCK_STREAM, 0), "socket");
  checked(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  return fd;
}

std::string excerpt(std::string_view bytes, size_t around) {
  std::string text(bytes.substr(around - std::min<size_t>(around, 20), 100));
  std::ranges::replace_if(text, [](char byte) { return byte < ' '; }, ' ');
  return '"' + text + '"';
}

void check_reply(std::string_view got, std::string_view expected) {
  if (expected.starts_with(got)) return;
  for (size_t i = 0; i < got.size(); ++i) {
    if (expected[i] == kAnyDigit ? got[i] >= '0' && got[i] <= '9' : got[i] == expected[i]) continue;
    throw std::runtime_error("expected " + excerpt(expected, i) + " but got " + excerpt(got, i));
  }
}

// The kernel takes a moment to start stamping, so the very first replies may come without.
Clock::time_point arrival_of(const msghdr& message) {
  const cmsghdr* control = CMSG_FIRSTHDR(&message);
  if (control == nullptr) return Clock::now();
  timespec stamp{};
  std::memcpy(&stamp, CMSG_DATA(control), sizeof stamp);
  const auto arrived = std::chrono::seconds(stamp.tv_sec) + std::chrono::nanoseconds(stamp.tv_nsec);
  const auto age = std::chrono::system_clock::now().time_since_epoch() - arrived;
  return Clock::now() - age;
}

}  // namespace

Connection::Connection(const Options& options, int poller, size_t batches, Workload& workload, Waits& waits)
    : options_(options), poller_(poller), workload_(workload), waits_(waits), flights_(batches) {
  open();
}

// A reset, because thousands of sockets left in TIME_WAIT would slow the next run's connects.
Connection::~Connection() {
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(fd_, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  close(fd_);
}

void Connection::open() {
  if (options_.socket.empty()) {
    fd_ = connect_to(AF_INET, sockaddr_in{AF_INET, htons(options_.port), {htonl(INADDR_LOOPBACK)}});
    const int on = 1;
    checked(setsockopt(fd_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  } else {
    sockaddr_un address{AF_UNIX};
    options_.socket.copy(address.sun_path, sizeof address.sun_path - 1);
    fd_ = connect_to(AF_UNIX, address);
  }
  watch(EPOLL_CTL_ADD);
}

void Connection::reconnect() {
  close(fd_);
  open();
}

void Connection::time_by_arrival() {
  const int on = 1;
  checked(setsockopt(fd_, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on), "setsockopt");
  stamped_ = true;
}

void Connection::watch(int operation) {
  epoll_event event{blocked_ ? EPOLLIN | EPOLLOUT : uint32_t{EPOLLIN}, {.ptr = this}};
  checked(epoll_ctl(poller_, operation, fd_, &event), "epoll_ctl");
}

void Connection::send_more() {
  for (;; ++sent_) {
    if (sent_ == made_) {
      if (made_ - answered_ == flights_.size() || !workload_.fill(flight(made_).batch)) break;
      flight(made_++).started = Clock::now();
    }
    std::string_view& unsent = flight(sent_).batch.requests;
    const ssize_t taken = send(fd_, unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (taken >= 0 || errno != EAGAIN) unsent.remove_prefix(checked(taken, "send"));
    if (!unsent.empty()) break;
  }
  if (blocked_ != (sent_ < made_)) {
    blocked_ = !blocked_;
    watch(EPOLL_CTL_MOD);
  }
}

bool Connection::take_replies(Batch& batch, std::string_view& got) {
  if (batch.unknown_replies > 0) {
    const size_t ended = reader_.read(got, batch.unknown_replies);
    heard_ += ended;
    batch.unknown_replies -= ended;
    return batch.unknown_replies == 0;
  }
  const std::string_view part = got.substr(0, batch.replies.size());
  check_reply(part, batch.replies);
  got.remove_prefix(part.size());
  batch.replies.remove_prefix(part.size());
  return batch.replies.empty();
}

void Connection::receive(std::span<char> buffer) {
  iovec room{buffer.data(), buffer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(timespec))> control;
  msghdr message{
      .msg_iov = &room, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const ssize_t size =
      stamped_ ? recvmsg(fd_, &message, MSG_DONTWAIT) : recv(fd_, buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size < 0 && errno == EAGAIN) return;
  if (checked(size, "recv") == 0) throw std::runtime_error("the server closed a connection");
  for (std::string_view got(buffer.data(), size); !got.empty();) {
    if (idle()) throw std::runtime_error("a reply to no request: " + excerpt(got, 0));
    Flight& oldest = flight(answered_);
    if (take_replies(oldest.batch, got)) {
      waits_.push_back((stamped_ ? arrival_of(message) : Clock::now()) - oldest.started);
      ++answered_;
    }
  }
}

}  // namespace miftah::test
