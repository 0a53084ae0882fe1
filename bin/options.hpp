#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "store/eviction/hand.hpp"

namespace miftah {

struct Options {
  std::vector<std::string> bind;  // empty for loopback
  std::string unix_socket;
  std::string password;
  std::string directory = "miftah-data";
  std::string fsync = "everysec";
  std::string log_level = "info";
  std::size_t max_memory = 0;   // 0 for the default
  std::size_t max_clients = 0;  // 0 for the default
  std::chrono::milliseconds script_timeout{5000};
  std::uint16_t port = 7878;
  bool allow_anonymous = false;
  bool no_journal = false;
  bool repair = false;
  WhenFull when_full = WhenFull::Refuse;
};

// Reads the flags and the environment. Returns none after --help or --version, and throws for a bad flag.
std::optional<Options> read_options(int argc, char** argv);

}  // namespace miftah
