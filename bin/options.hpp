#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace miftah {

struct Options {
  std::uint16_t port = 7878;
  std::vector<std::string> bind;  // empty for loopback
  std::string unix_socket;
  std::string password;
  bool allow_anonymous = false;
  std::string directory = "miftah-data";
  bool no_journal = false;
  std::string fsync = "everysec";
  bool repair = false;
  std::size_t max_memory = 0;  // 0 for the default
  bool evict = false;
  std::size_t max_clients = 0;  // 0 for the default
  std::string log_level = "info";
};

// Reads the flags and the environment. Returns none after --help or --version, and throws for a bad flag.
std::optional<Options> read_options(int argc, char** argv);

}  // namespace miftah
