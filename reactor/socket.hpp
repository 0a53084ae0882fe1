#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "store/descriptor.hpp"

namespace miftah {

namespace tls {
class Context;
class Handshakes;
class Stream;
}  // namespace tls

// A non-blocking socket that remembers its readiness, because epoll reports each edge only once.
class Socket {
 public:
  static constexpr std::size_t kMaxParts = 64;

  explicit Socket(Descriptor descriptor);
  Socket(Socket&& other) noexcept;
  ~Socket();

  // After either, all bytes pass through TLS. send() and receive() drive the handshake, and move nothing
  // until it is complete. What a send() did not count must be offered again, since it may be encrypted
  // already.
  void secure_as_server(tls::Context& context);
  // The peer's certificate must name `host`, a name or an IP address. connect() need only have been started.
  void secure_towards(tls::Context& context, const std::string& host);
  bool is_shaking_hands() const { return tls_ && !ended_ && awaits_handshake(); }
  // Why a secured socket broke. Empty if it has not, or if the peer just closed it.
  std::string_view failure() const;

  void note_events(std::uint32_t events);

  // Each makes one system call as a rule, and returns how many bytes it moved.
  std::size_t receive(std::span<char> room);
  std::size_t send(std::span<const std::string_view> parts, std::size_t at_most);
  // Reading a large value packet by packet costs more than copying it. So input gives no edge until a good
  // part of what is `awaited` has come, or the stream ends.
  void gather_input(std::size_t awaited);
  void shut_down_writing();
  void give_up() { ended_ = true; }

  int descriptor() const { return descriptor_.get(); }
  bool readable() const { return (readable_ || (tls_ && has_kept_input())) && !ended_; }
  bool writable() const { return writable_ && (!is_shaking_hands() || readable()); }
  bool ended() const { return ended_; }          // no more input will come
  bool was_reset() const { return was_reset_; }  // known without reading what came before
  // Whether the peer has finished sending: as far as events have told, and as the kernel knows now.
  bool may_have_hung_up() const { return saw_hangup_or_urgent_; }
  bool has_hung_up() const;
  bool has_unread_input() const { return readable() || peers_progress().first != received_; }
  bool broken() const { return broken_; }
  // The bytes that the peer has sent and read, whatever of them is still in the kernel's buffers.
  std::pair<std::uint32_t, std::uint32_t> peers_progress() const;

 private:
  friend class tls::Handshakes;
  friend class tls::Stream;

  std::size_t receive_plain(std::span<char> room);
  std::size_t send_plain(std::span<const std::string_view> parts, std::size_t at_most);
  bool awaits_handshake() const;
  bool has_kept_input() const;
  void note_failure(bool& ready);

  std::unique_ptr<tls::Stream> tls_;
  Descriptor descriptor_;
  std::uint32_t received_ = 0;
  std::uint32_t sent_ = 0;
  std::uint8_t gathered_steps_ = 0;
  bool readable_ = false;
  bool writable_ = true;
  bool saw_hangup_or_urgent_ = false;
  bool was_reset_ = false;
  bool ended_ = false;
  bool broken_ = false;
};

}  // namespace miftah
