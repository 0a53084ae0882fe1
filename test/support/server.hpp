#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "test/support/client.hpp"
#include "test/support/process.hpp"

namespace miftah::test {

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
  int stop(int signal);

 private:
  uint16_t port_ = 0;
  bool stopped_ = false;
};

// Runs a server that must refuse to start, checks that it fails with one line, and returns that line.
std::string refusal(const Words& flags, const Words& environment = {});

}  // namespace miftah::test
