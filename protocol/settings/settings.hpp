#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "protocol/replication/endpoint.hpp"
#include "store/eviction/hand.hpp"

namespace miftah {

enum class Fsync;
enum class WaitForReplica : std::uint8_t { Auto, Always, Never };

constexpr int kKeepaliveSeconds = 300;

// The plain values. Their names, flags and rules are rows of table.cpp.
struct Settings {
  std::string password;
  std::chrono::milliseconds script_timeout{5000};  // 0 for never
  unsigned keyspace_events = 0;                    // see event_classes.hpp
  std::size_t max_memory = 0;                      // Memory::limit follows this; see memory_limit.hpp
  std::size_t max_clients = 0;
  WhenFull when_full = WhenFull::Refuse;
  Fsync fsync{};  // every second
  std::string_view log_level = "info";
  std::chrono::seconds idle_timeout{0};              // 0 for never
  std::chrono::microseconds slow_threshold{10'000};  // negative for no slow log
  std::size_t slow_log_length = 128;
  WaitForReplica wait_for_replica = WaitForReplica::Auto;
  std::int64_t replica_priority = 100;

  // Fixed once the server runs.
  std::uint16_t port = 7878;
  std::vector<std::string> bind;  // empty for loopback
  std::string unix_socket;
  std::string password_file;
  std::string tls_cert_file;
  std::string tls_key_file;
  std::string tls_ca_cert_file;
  std::optional<Endpoint> replica_of;
  std::optional<Endpoint> announce;
  std::string cluster_map;
  std::string directory = "miftah-data";
  bool allow_anonymous = false;
  bool inline_redis = false;
  bool no_polling = false;
  bool no_journal = false;
  bool repair = false;

  // What start-up found out, against which changes are checked.
  std::size_t default_max_memory = 0;
  std::size_t clients_allowed = 0;  // by the descriptor limit
  bool needs_password = false;
};

}  // namespace miftah
