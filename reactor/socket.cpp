#include "reactor/socket.hpp"

#include <linux/sockios.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "reactor/tls/stream.hpp"

namespace miftah {

Socket::Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

Socket::Socket(Socket&& other) noexcept = default;

Socket::~Socket() {
  if (tls_) tls_->close(*this);
}

void Socket::note_events(std::uint32_t events) {
  saw_hangup_or_urgent_ |= (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI)) != 0;
  was_reset_ |= (events & EPOLLERR) != 0;
  readable_ |= (events & EPOLLIN) != 0 || saw_hangup_or_urgent_;
  writable_ |= (events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0;
  if (tls_) tls_->flush(*this);
}

std::size_t Socket::receive(std::span<char> room) {
  return tls_ ? tls_->receive(*this, room) : receive_plain(room);
}

std::size_t Socket::send(std::span<const std::string_view> parts, std::size_t at_most) {
  return tls_ ? tls_->send(*this, parts, at_most) : send_plain(parts, at_most);
}

std::size_t Socket::receive_plain(std::span<char> room) {
  if (!readable_ || ended_) return 0;
  const ssize_t got = ::recv(descriptor(), room.data(), room.size(), 0);
  if (got < 0) {
    note_failure(readable_);
    return 0;
  }
  ended_ = got == 0;
  received_ += static_cast<std::uint32_t>(got);
  // A short read has drained the socket, which saves the read that would say EAGAIN. But data and FIN can
  // arrive under one edge, and an urgent byte cuts a read short.
  if (static_cast<std::size_t>(got) < room.size() && !saw_hangup_or_urgent_) readable_ = false;
  return got;
}

std::size_t Socket::send_plain(std::span<const std::string_view> parts, std::size_t at_most) {
  if (!writable_ || parts.empty()) return 0;
  std::array<iovec, kMaxParts> vectors;
  msghdr message{.msg_iov = vectors.data()};
  std::size_t offered = 0;
  for (; message.msg_iovlen < parts.size() && offered < at_most; ++message.msg_iovlen) {
    const std::string_view part = parts[message.msg_iovlen].substr(0, at_most - offered);
    vectors[message.msg_iovlen] = {const_cast<char*>(part.data()), part.size()};
    offered += part.size();
  }
  const ssize_t sent = message.msg_iovlen == 1 ? ::send(descriptor(), parts[0].data(), offered, MSG_NOSIGNAL)
                                               : ::sendmsg(descriptor(), &message, MSG_NOSIGNAL);
  if (sent < 0) {
    note_failure(writable_);
    return 0;
  }
  writable_ = static_cast<std::size_t>(sent) == offered;
  sent_ += static_cast<std::uint32_t>(sent);
  return sent;
}

void Socket::gather_input(std::size_t awaited) {
  constexpr std::size_t kStep = 32 << 10;
  if (tls_) awaited -= std::min(awaited, tls_->kept_input());
  const auto steps =
      static_cast<std::uint8_t>(awaited < 4 * kStep ? 0 : std::min<std::size_t>(awaited / kStep, 64));
  if (steps == std::exchange(gathered_steps_, steps)) return;
  const int low_water = std::max(1, static_cast<int>(steps * kStep));
  ::setsockopt(descriptor(), SOL_SOCKET, SO_RCVLOWAT, &low_water, sizeof low_water);
}

bool Socket::has_hung_up() const {
  pollfd peer{.fd = descriptor(), .events = POLLRDHUP};
  return ::poll(&peer, 1, 0) > 0;
}

// Whatever comes after this is only discarded, so it need not be decrypted.
void Socket::shut_down_writing() {
  if (tls_) tls_->close(*this);
  tls_.reset();
  ::shutdown(descriptor(), SHUT_WR);
}

std::pair<std::uint32_t, std::uint32_t> Socket::peers_progress() const {
  int unread = 0;
  int unsent = 0;
  ::ioctl(descriptor(), SIOCINQ, &unread);
  ::ioctl(descriptor(), SIOCOUTQ, &unsent);
  return {received_ + unread, sent_ - unsent};
}

void Socket::note_failure(bool& ready) {
  if (errno == EINTR) return;
  ready = false;
  if (errno == EAGAIN) return;
  const char* reason = std::strerror(errno);
  spdlog::debug("a connection broke: {}", reason);
  ended_ = broken_ = true;
  if (tls_) tls_->fail(*this, reason);
}

}  // namespace miftah
