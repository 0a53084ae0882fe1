// The part of Socket that starts TLS and asks about it.

#include "reactor/socket.hpp"
#include "reactor/tls/stream.hpp"

namespace miftah {

void Socket::secure_as_server(tls::Context& context) {
  tls_ = std::make_unique<tls::Stream>(context);
}

void Socket::secure_towards(tls::Context& context, const std::string& host) {
  tls_ = std::make_unique<tls::Stream>(context);
  tls_->connect(*this, host);
}

std::string_view Socket::failure() const {
  return tls_ ? tls_->failure() : std::string_view();
}

bool Socket::awaits_handshake() const {
  return !tls_->is_established();
}

bool Socket::has_kept_input() const {
  return tls_->has_input();
}

}  // namespace miftah
