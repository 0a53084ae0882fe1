#pragma once

#include <functional>

#include "protocol/client.hpp"
#include "protocol/clock.hpp"
#include "protocol/settings/settings.hpp"
#include "protocol/statistics.hpp"

namespace miftah {

class Cluster;
class Compactor;
class Diagnosis;
class Messaging;
class Replication;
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
  Gate gate(const Ticket& ticket) const;
  bool journal_fails() const;
  // The error for a write, while the store accepts none.
  std::string_view write_refusal() const;
  // Tells each part that the client has left.
  void forget(Client& client);
  // These are made at their first use.
  Scripts& scripts();
  Messaging& messaging();
  bool uses_messaging() const { return messaging_ != nullptr; }
  Replication& replication();
  bool uses_replication() const { return replication_ != nullptr; }
  bool is_replica() const;
  // Of blocked clients.
  Instant next_timeout() const;
  void time_out(Instant now);

  Store& store;
  Room room;
  Settings settings;
  Statistics statistics;
  Journal* journal = nullptr;
  Compactor* compactor = nullptr;
  ServerClock clock{store};
  Millis started_at = 0;
  std::string run_id;
  bool stopping = false;
  bool is_loading = false;  // from the start of a replica's full copy until that is whole and synced
  std::shared_ptr<Cluster> cluster;
  bool follows_commands = false;  // they are to be run through `diagnosis`
  std::unique_ptr<Diagnosis> diagnosis;

  // A command never calls into another connection. It may look at them, and name those that need a turn.
  std::function<std::vector<Peer>()> list_peers = [] { return std::vector<Peer>(); };
  std::function<bool(Handle)> has_hung_up = [](Handle /*client*/) { return false; };
  std::function<std::string(Handle)> address_of = [](Handle /*client*/) { return std::string(); };
  // What the client whose turn it is has done.
  bool wrote = false;
  bool saw_data = false;
  std::vector<Handle> woken;
  bool has_ready_keys = false;  // for blocked clients

 private:
  std::unique_ptr<Scripts> scripts_;
  std::unique_ptr<Messaging> messaging_;
  std::unique_ptr<Replication> replication_;
};

}  // namespace miftah
