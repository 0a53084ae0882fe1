#pragma once

#include <bitset>

#include "protocol/cluster/outbox.hpp"
#include "protocol/cluster/slot_map.hpp"
#include "protocol/lua/shebang.hpp"

namespace miftah {

// The door to the cluster: this server's place in the map, and which requests are therefore its own.
class Cluster {
 public:
  // Joins the cluster that the settings name, if any. Throws if the map does not suit this server.
  static void start(Service& service);

  Cluster(Service& service, SlotMap map);
  // Throws, having changed nothing, if the map does not suit this server.
  void reread();

  const SlotMap& map() const { return map_; }
  const Endpoint& self() const { return self_; }
  const Shard& own_shard() const { return *own_shard_; }
  bool holds(HashSlot slot) const { return own_slots_[slot]; }

  // Routing (routing.cpp)

  // These two reply with an error if they return false.
  [[gnu::noinline]] bool admits(const Call& call);
  bool admits_script(const Call& call, Slots slots);
  // READONLY and READWRITE.
  void allow_stale_reads(const Client& client, bool allowed);

  // Messages

  void relay_message(const Call& call);
  // The other shards' primaries, which tell their replicas. A replica tells the rest of its shard itself.
  std::vector<Endpoint> listeners() const;

  Outbox outbox;

 private:
  class Footprint;

  void adopt(SlotMap map);
  // The map and Sentinel must agree, so that a deposed primary takes no writes.
  bool leads() const { return is_named_primary_ && !service_.is_replica(); }
  bool allows_stale_reads(const Client& client) const;
  [[gnu::noinline]] bool route(const Call& call);
  std::string refusal(const Client& client, const Footprint& footprint) const;
  std::string refusal_in_script(const Call& call, const Footprint& footprint);

  Service& service_;
  bool is_named_primary_ = false;
  std::bitset<kHashSlots> own_slots_;
  SlotMap map_;
  Endpoint self_;
  const Shard* own_shard_ = nullptr;
  // By handle, the id of a client that said READONLY. Ids are never reused, so one that leaves needs no care.
  std::vector<std::optional<std::uint64_t>> stale_readers_;
  // Of the script that is running.
  Slots script_slots_ = Slots::Any;
  std::optional<HashSlot> script_slot_;
};

}  // namespace miftah
