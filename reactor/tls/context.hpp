#pragma once

#include <openssl/bio.h>

#include <string>

#include "reactor/tls/booking.hpp"

namespace miftah::tls {

struct Free {
  void operator()(SSL_CTX* context) const;
  void operator()(SSL* session) const;
  void operator()(BIO_METHOD* method) const;
};
template <typename T>
using Owned = std::unique_ptr<T, Free>;

// The first of OpenSSL's queued errors, in words. The queue is left empty.
std::string take_error();

// What all secured sockets share, whether they were accepted or connect out. It must outlive them.
class Context {
 public:
  struct Files {
    std::string certificate;
    std::string key;
    std::string authority;  // if there is one, clients must show a certificate from it
  };

  // These two throw if a file is unusable. A failed reload changes nothing, and no reload affects a session.
  Context(Memory& memory, Files files);
  void reload();

  // Null on failure.
  Owned<SSL> new_server_session();
  Owned<SSL> new_client_session(const std::string& host);

  Memory& memory() const { return memory_; }
  // Whether TLS may take this much more, and still leave room for the requests of those who are connected.
  bool can_spare(std::size_t bytes) const { return memory_.has_room(bytes + memory_.margin()); }

  std::size_t open_handshakes = 0;  // by peers who have proved nothing yet

  // OpenSSL touches no socket. The stream whose turn it is passes it records through these.
  std::string received;
  std::string_view to_decrypt;
  std::string encrypted;

 private:
  Owned<SSL> new_session();

  Memory& memory_;
  Booking booking_;
  Files files_;
  Owned<BIO_METHOD> transport_;
  Owned<SSL_CTX> current_;
  bool has_roots_ = false;
};

}  // namespace miftah::tls
