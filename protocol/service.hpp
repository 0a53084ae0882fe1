#pragma once

#include <chrono>
#include <functional>
#include <map>

#include "protocol/client.hpp"
#include "protocol/throttle.hpp"

namespace miftah {

class Compactor;
class Scripts;

inline std::chrono::microseconds wall_time() {
  return std::chrono::duration_cast<std::chrono::microseconds>(
      std::chrono::system_clock::now().time_since_epoch());
}

inline Millis to_millis(std::chrono::microseconds time) {
  return time.count() / 1000;
}

struct Statistics {
  std::uint64_t connected_clients = 0;
  std::uint64_t connections = 0;
  std::uint64_t rejected_connections = 0;
  std::uint64_t evicted_clients = 0;
  std::uint64_t commands = 0;
  std::uint64_t input_bytes = 0;
  std::uint64_t output_bytes = 0;
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  // The server is idle once no client has sent anything for a while.
  std::chrono::steady_clock::time_point idle_from;
  // Turns of the loop by the clock, and then without the time that the kernel gave to others.
  std::chrono::nanoseconds longest_idle_turn{};
  std::chrono::nanoseconds longest_busy_turn{};
  std::chrono::nanoseconds longest_busy_turn_cpu{};
};

// A connected client, as CLIENT LIST and CLIENT KILL see it.
struct Peer {
  const Client* client;
  std::string address;
  std::string local_address;
  std::size_t input_bytes;
  std::size_t output_bytes;
  std::function<void()> disconnect;
};

// Requests that are parsed but not yet run.
struct Request {
  const CommandSpec* spec;
  std::uint32_t first_word;
  std::uint32_t words;
  std::uint32_t length;
};
struct Batch {
  std::array<Request, kLookahead> requests;
  std::array<Key, kLookahead> keys;
  std::size_t size = 0;
  Words words;
};

// Everything that clients share.
struct Service {
  explicit Service(Store& the_store);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  // Reads the wall clock, and sets the store's. Time stands still in between, so within any one command.
  std::chrono::microseconds tick();
  Scripts& scripts();
  void log_spent_budget(std::string_view action, std::size_t held);
  void note_dropped_client(std::string_view action, std::size_t held);

  Store& store;
  Budget budget;
  Journal* journal = nullptr;
  const Compactor* compactor = nullptr;
  std::string password;
  std::map<std::string, std::string> settings;  // for CONFIG GET
  std::function<std::vector<Peer>()> list_peers = [] { return std::vector<Peer>(); };

  Statistics statistics;
  Millis started_at;
  // Decided before each command, so that a journal that fails midway never cuts a transaction in two.
  bool writable = true;
  bool wrote = false;  // since the running session's turn began

  // Scratch space, kept so that nothing is allocated for each request.
  Batch batch;
  Words queued_words;
  std::vector<Seen> seen;

  Throttle browser_log;

 private:
  std::unique_ptr<Scripts> scripts_;
  Throttle budget_log_;
};

}  // namespace miftah
