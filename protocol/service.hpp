#pragma once

#include <functional>
#include <map>

#include "protocol/client.hpp"
#include "protocol/clock.hpp"
#include "protocol/settings/settings.hpp"
#include "protocol/statistics.hpp"

namespace miftah {

class Compactor;
class Diagnosis;
class Messaging;
class Scripts;

// The parts that all clients share, each with a job of its own.
struct Service {
  Service(Store& the_store, WhenFull when_full);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  // Reads the clock, and sets the store's. Time stands still in between, so within any one command.
  std::chrono::microseconds tick();
  // What replies and mail that are made now must wait for.
  Ticket ticket() const;
  // These are made at their first use.
  Scripts& scripts();
  Messaging& messaging();
  bool uses_messaging() const { return messaging_ != nullptr; }
  // Of blocked clients.
  Room::Instant next_timeout() const;
  void time_out(Room::Instant now);

  Store& store;
  Room room;
  Settings settings;
  Statistics statistics;
  Journal* journal = nullptr;
  Compactor* compactor = nullptr;
  ServerClock clock{store};
  Millis started_at = 0;
  bool stopping = false;
  bool follows_commands = false;  // they are to be run through `diagnosis`
  std::unique_ptr<Diagnosis> diagnosis;

  // A command never calls into another connection. It may look at them, and name those that need a turn.
  std::function<std::vector<Peer>()> list_peers = [] { return std::vector<Peer>(); };
  std::function<bool(Handle)> has_hung_up = [](Handle /*client*/) { return false; };
  std::function<std::string(Handle)> address_of = [](Handle /*client*/) { return std::string(); };
  bool wrote = false;  // the client whose turn it is
  std::vector<Handle> woken;
  bool has_ready_keys = false;  // for blocked clients

 private:
  std::unique_ptr<Scripts> scripts_;
  std::unique_ptr<Messaging> messaging_;
};

}  // namespace miftah
