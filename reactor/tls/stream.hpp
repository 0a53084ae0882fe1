#pragma once

#include <span>

#include "protocol/instant.hpp"
#include "reactor/tls/context.hpp"

namespace miftah {
class Socket;
}

namespace miftah::tls {

// The TLS state of one Socket, which is passed in as the `wire`. OpenSSL is given only whole records, and its
// writes always succeed, so it needs no buffers between calls. What is left over in either direction is here.
class Stream {
 public:
  // The server's side.
  explicit Stream(Context& context);
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();
  // Makes it the client's side instead.
  void connect(Socket& wire, const std::string& host);

  // Takes the handshake one read further. True once it is complete.
  bool shake_hands(Socket& wire);
  std::size_t receive(Socket& wire, std::span<char> room);
  std::size_t send(Socket& wire, std::span<const std::string_view> parts, std::size_t at_most);
  void flush(Socket& wire);
  // Tells the peer that nothing was cut off, if the kernel takes that at once.
  void close(Socket& wire);
  void fail(Socket& wire, std::string_view reason);

  // Too many handshakes are open for this one to begin.
  bool must_queue() const;
  bool is_established() const { return established_; }
  // Whether receive() has something to do even if the kernel has nothing.
  bool has_input() const { return has_input_; }
  // At least as much as has left the kernel and is still to be received.
  std::size_t kept_input() const;
  Instant handshake_deadline() const { return handshake_deadline_; }
  std::string_view failure() const { return failure_; }

 private:
  bool admit(Socket& wire);
  void count_handshake(bool is_open);
  std::string_view fetch(Socket& wire, std::size_t wanted);
  std::size_t receive_whole_records(Socket& wire, std::size_t kept, std::span<char> room);
  void keep_undecrypted(std::string_view input, std::size_t whole);
  std::size_t encrypt(Socket& wire, std::span<const std::string_view> parts, std::size_t bytes);
  void transmit(Socket& wire);
  void note_result(Socket& wire, int result);
  void keep(std::pmr::string& buffer, std::string_view bytes) const;

  Context& context_;
  Owned<SSL> session_;  // a server's is made when the first record has come
  std::pmr::string undecrypted_;
  std::pmr::string unsent_;  // only while the kernel takes no more
  // What send() has encrypted, and will count as sent once the kernel has all of it.
  std::size_t unreported_ = 0;
  Instant handshake_deadline_;
  std::string failure_;
  bool established_ = false;
  bool is_counted_ = false;  // among the open handshakes
  bool has_input_ = false;
  bool peer_closed_ = false;
};

}  // namespace miftah::tls
