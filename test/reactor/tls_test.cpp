#include <doctest/doctest.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include <array>

#include "reactor/listener.hpp"
#include "reactor/socket.hpp"
#include "reactor/tls/context.hpp"

namespace miftah::test {
namespace {

// A file with a key, and a self-signed certificate for localhost and 127.0.0.1.
Descriptor make_identity() {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
  X509_set_version(certificate.get(), X509_VERSION_3);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -3600);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_EXTENSION* names =
      X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "DNS:localhost,IP:127.0.0.1");
  X509_add_ext(certificate.get(), names, -1);
  X509_EXTENSION_free(names);
  X509_sign(certificate.get(), key.get(), nullptr);

  Descriptor file(::memfd_create("identity", 0));
  const std::unique_ptr<BIO, decltype(&BIO_free)> pem(BIO_new_fd(file.get(), BIO_NOCLOSE), BIO_free);
  PEM_write_bio_X509(pem.get(), certificate.get());
  PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return file;
}

// Sends the text to a server of our own, acting only on edges. Returns what arrived, or the client's failure.
std::string carry(tls::Context& context, const std::string& host, std::string_view text,
                  bool listening = true) {
  std::vector<Listener> listeners = listen_on(Address::resolve("127.0.0.1"), 0, false);
  const Address address = listeners[0].address();
  if (!listening) listeners.clear();
  const Descriptor epoll(::epoll_create1(0));
  const auto watch = [&](Socket& socket) {
    epoll_event event{.events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, .data = {.ptr = &socket}};
    ::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, socket.descriptor(), &event);
  };

  Socket client(Descriptor(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)));
  REQUIRE(::connect(client.descriptor(), address.raw(), address.size()) == -1);
  client.secure_towards(context, host);
  watch(client);
  std::optional<Socket> server;
  std::string arrived;
  for (std::string_view left = text; arrived.size() < text.size() && !client.broken();) {
    epoll_event event{};
    REQUIRE(::epoll_wait(epoll.get(), &event, 1, 60'000) == 1);
    static_cast<Socket*>(event.data.ptr)->note_events(event.events);
    if (listening && !server) {
      server.emplace(listeners[0].accept()).secure_as_server(context);
      watch(*server);
    }
    while (!left.empty() && client.writable() && !client.broken())
      left.remove_prefix(client.send({&left, 1}, kMiB));
    std::array<char, 1000> room;
    while (server && server->readable()) arrived.append(room.data(), server->receive(room));
  }
  return client.broken() ? std::string(client.failure()) : arrived;
}

TEST_CASE("a socket that connects out over TLS checks its peer, and says why it failed") {
  Memory memory;
  tls::Context::Files files;
  // OpenSSL takes an allocator only before its first use.
  const Descriptor identity = [&] {
    const tls::Booking booking(memory);
    return make_identity();
  }();
  files.certificate = files.key = "/proc/self/fd/" + std::to_string(identity.get());

  SUBCASE("against the CA, showing its own certificate") {
    files.authority = files.certificate;
    tls::Context context(memory, files);
    std::string text;
    while (text.size() < 8 * kMiB) text += std::to_string(text.size());
    CHECK((carry(context, "localhost", text) == text));
    const std::size_t booked = memory.used();
    CHECK(carry(context, "127.0.0.1", "hello") == "hello");
    CHECK(memory.used() < booked + 4 * kKiB);
    CHECK(carry(context, "another.test", "hello").contains("hostname mismatch"));
    CHECK(carry(context, "127.0.0.2", "hello").contains("IP address mismatch"));
    CHECK(carry(context, "localhost", "hello", false) == "Connection refused");
  }
  SUBCASE("against the system's roots") {
    tls::Context context(memory, files);
    CHECK(carry(context, "localhost", "hello").contains("certificate verify failed"));
  }
}

}  // namespace
}  // namespace miftah::test
