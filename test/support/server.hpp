#pragma once

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "test/support/client.hpp"
#include "test/support/process.hpp"

namespace miftah::test {

inline const bool kServerIsSanitized = std::getenv("SANITIZED") != nullptr;
// ASan's shadow memory and quarantine dwarf what the server holds itself.
inline const bool kResidentMemoryIsMeaningful = !kServerIsSanitized;

// The program that the environment variable SERVER names.
std::filesystem::path server_program();

// A server on a free port, ready once constructed. Unless the test stopped it, the destructor does, and
// fails the test if the exit is not clean: that is how crashes, leaks and sanitizer reports surface.
class Server : public Process {
 public:
  explicit Server(const Words& flags = {"--no-journal"}, const Words& environment = {});
  ~Server();

  uint16_t port() const { return port_; }
  Client connect() const { return Client(port_); }
  int stop(int number);  // NOLINT(bugprone-derived-method-shadowing-base-method)

 private:
  uint16_t port_ = 0;
  bool stopped_ = false;
};

// The usual fixture: a server and one client.
struct Connected {
  explicit Connected(const Words& flags = {"--no-journal"}, const Words& environment = {})
      : server(flags, environment) {}

  std::string call(const Words& command) { return client.call(command); }

  Server server;
  Client client = server.connect();
};

// Returns once the server has taken `bytes` from its sockets since it started.
void await_input(Client& observer, size_t bytes);

// The established IPv4 sockets with this local port, each as its columns of /proc/net/tcp.
std::vector<Words> sockets_on(uint16_t port);

// Runs a server that must refuse to start, checks that it fails with one line, and returns that line.
std::string refusal(const Words& flags, const Words& environment = {});

}  // namespace miftah::test
