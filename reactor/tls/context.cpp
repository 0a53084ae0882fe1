#include "reactor/tls/context.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cstring>
#include <stdexcept>

namespace miftah::tls {
namespace {

constexpr std::size_t kSharedBufferBytes = 68 * kKiB;  // four full records

void check(bool succeeded, const std::string& failure) {
  if (!succeeded) throw std::runtime_error(failure + ": " + take_error());
}

Context& context_of(BIO* transport) {
  return *static_cast<Context*>(BIO_get_data(transport));
}

int read_records(BIO* transport, char* room, std::size_t size, std::size_t* got) {
  BIO_clear_retry_flags(transport);
  std::string_view& records = context_of(transport).to_decrypt;
  *got = records.copy(room, size);
  records.remove_prefix(*got);
  if (*got > 0) return 1;
  BIO_set_retry_read(transport);
  return 0;
}

int write_records(BIO* transport, const char* bytes, std::size_t size, std::size_t* written) {
  try {
    context_of(transport).encrypted.append(bytes, size);
  } catch (const std::bad_alloc&) {
    return 0;
  }
  *written = size;
  return 1;
}

long control(BIO* /*transport*/, int command, long /*number*/, void* /*pointer*/) {
  return command == BIO_CTRL_FLUSH ? 1 : 0;
}

void set_policy(SSL_CTX* context) {
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  }
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_CIPHER_SERVER_PREFERENCE |
                                   SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // Without resumption there is no cache to bound, and every client is checked against the present CA.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  // Otherwise a key with a passphrase would stop the loop at a prompt.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
}

}  // namespace

void Free::operator()(SSL_CTX* context) const {
  SSL_CTX_free(context);
}

void Free::operator()(SSL* session) const {
  SSL_free(session);
}

void Free::operator()(BIO_METHOD* method) const {
  BIO_meth_free(method);
}

std::string take_error() {
  const unsigned long error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::strerror(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "unknown error";
}

Context::Context(Memory& memory, Files files)
    : received(kSharedBufferBytes, '\0'),
      memory_(memory),
      booking_(memory),
      files_(std::move(files)),
      transport_(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "miftah")) {
  check(transport_ != nullptr, "cannot set up TLS");
  BIO_meth_set_read_ex(transport_.get(), read_records);
  BIO_meth_set_write_ex(transport_.get(), write_records);
  BIO_meth_set_ctrl(transport_.get(), control);
  encrypted.reserve(kSharedBufferBytes);
  memory.fixed += 2 * kSharedBufferBytes;
  reload();
}

void Context::reload() {
  Owned<SSL_CTX> owner(SSL_CTX_new(TLS_method()));
  SSL_CTX* fresh = owner.get();
  check(fresh != nullptr, "cannot set up TLS");
  set_policy(fresh);
  check(SSL_CTX_use_certificate_chain_file(fresh, files_.certificate.c_str()) == 1,
        "cannot use the certificate " + files_.certificate);
  check(SSL_CTX_use_PrivateKey_file(fresh, files_.key.c_str(), SSL_FILETYPE_PEM) == 1 &&
            SSL_CTX_check_private_key(fresh) == 1,
        "cannot use the key " + files_.key);
  if (!files_.authority.empty()) {
    check(SSL_CTX_load_verify_file(fresh, files_.authority.c_str()) == 1,
          "cannot use the CA certificate " + files_.authority);
    SSL_CTX_set_verify(fresh, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  ERR_clear_error();
  current_ = std::move(owner);
  has_roots_ = !files_.authority.empty();
}

Owned<SSL> Context::new_session() {
  Owned<SSL> session(SSL_new(current_.get()));
  BIO* transport = session ? BIO_new(transport_.get()) : nullptr;
  if (transport == nullptr) return nullptr;
  BIO_set_data(transport, this);
  BIO_set_init(transport, 1);
  SSL_set_bio(session.get(), transport, transport);
  return session;
}

Owned<SSL> Context::new_server_session() {
  Owned<SSL> session = new_session();
  if (session) SSL_set_accept_state(session.get());
  return session;
}

Owned<SSL> Context::new_client_session(const std::string& host) {
  // The system's roots take about a megabyte, so only a server that connects out loads them.
  if (!std::exchange(has_roots_, true)) SSL_CTX_set_default_verify_paths(current_.get());
  Owned<SSL> owner = new_session();
  SSL* session = owner.get();
  if (session == nullptr || host.empty()) return nullptr;  // an empty name would turn the check off
  SSL_set_connect_state(session);
  SSL_set_verify(session, SSL_VERIFY_PEER, nullptr);
  SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host.c_str()) == 1) return owner;
  if (SSL_set1_host(session, host.c_str()) != 1) return nullptr;
  if (SSL_set_tlsext_host_name(session, host.c_str()) != 1) return nullptr;
  return owner;
}

}  // namespace miftah::tls
