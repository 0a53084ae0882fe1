#include <fmt/format.h>

#include "protocol/cluster/cluster.hpp"
#include "protocol/diagnosis/diagnosis.hpp"

namespace miftah {
namespace {

// A script's commands come from a client of its own.
bool is_from_script(const Call& call) {
  return &call.client != &call.attempt.request->client;
}

}  // namespace

// What one command, or all those of a transaction, would touch.
class Cluster::Footprint {
 public:
  void add(const CommandSpec& spec, Args args) {
    // Shard channels have slots, though they are no keys.
    const bool publishes = spec.name == "spublish";
    const bool subscribes = spec.name == "ssubscribe";
    for_each_key_index(publishes    ? kFirstKey
                       : subscribes ? kAllKeys
                                    : spec.keys,
                       args, [&](std::size_t index) {
                         const HashSlot next = slot_of(args[index]);
                         is_split |= slot && slot != next;
                         slot = next;
                         only_subscribes &= subscribes;
                       });
    writes |= spec.writes() || publishes;
  }

  void add(const Transaction& transaction, Memory& memory) {
    Scratch<kKiB> scratch(memory);
    Words words(&scratch);
    for (std::string_view queue = transaction.queue(); !queue.empty();) {
      const CommandSpec& spec = Transaction::take(queue, words).spec;
      add(spec, words);
    }
  }

  std::optional<HashSlot> slot;
  bool is_split = false;
  bool writes = false;
  bool only_subscribes = true;
};

bool Cluster::admits(const Call& call) {
  const bool has_one_key = call.spec.keys.is_one_key();
  return (has_one_key && holds(slot_of(call.key.bytes)) && leads() && !is_from_script(call)) || route(call);
}

bool Cluster::route(const Call& call) {
  const bool is_exec = call.spec.is(kEndsTransaction) && call.client.queueing();
  Footprint footprint;
  is_exec ? footprint.add(*call.client.transaction, call.store().memory())
          : footprint.add(call.spec, call.args);
  if (!footprint.slot) return true;
  const std::string error =
      is_from_script(call) ? refusal_in_script(call, footprint) : refusal(call.client, footprint);
  if (error.empty()) return true;
  if (is_exec) {  // the client must see the error's own code, not EXECABORT
    call.reply.error(error);
    call.attempt.when_done([&client = call.client] { client.transaction.reset(); });
    service_.diagnosis->note_rejection(call);
  } else {
    call.reject(error);
  }
  return false;
}

std::string Cluster::refusal(const Client& client, const Footprint& footprint) const {
  if (footprint.is_split) return "CROSSSLOT Keys in request don't hash to the same slot";
  const HashSlot slot = footprint.slot.value_or(0);
  if (holds(slot)) {
    const bool suits_replica = footprint.only_subscribes || (!footprint.writes && allows_stale_reads(client));
    if (leads() || (service_.is_replica() && suits_replica)) return {};
    if (is_named_primary_) return "CLUSTERDOWN The map does not name this shard's new primary yet";
  }
  const Endpoint& primary = map_.shard_of(slot).primary();
  return fmt::format("MOVED {} {}:{}", slot, primary.host, primary.port);
}

// A replica refuses a script's writes as it does anybody's.
std::string Cluster::refusal_in_script(const Call& call, const Footprint& footprint) {
  if (footprint.is_split) {
    return fmt::format("ERR Command '{}' in script attempted to access keys that don't hash to the same slot",
                       call.spec.name);
  }
  if (!holds(footprint.slot.value_or(0)) || !(is_named_primary_ || service_.is_replica()))
    return "ERR Script attempted to access a non local key in a cluster node";
  if (!script_slot_) script_slot_ = footprint.slot;
  if (script_slots_ == Slots::One && script_slot_ != footprint.slot)
    return "ERR Script attempted to access keys that do not hash to the same slot";
  return {};
}

bool Cluster::admits_script(const Call& call, Slots slots) {
  if (slots == Slots::None) {
    call.reply.error("ERR Can not run script on cluster, 'no-cluster' flag is set.");
    return false;
  }
  Footprint declared;
  if (slots == Slots::One) declared.add(call.spec, call.args);
  script_slots_ = slots;
  script_slot_ = declared.slot;
  return true;
}

void Cluster::allow_stale_reads(const Client& client, bool allowed) {
  const auto index = static_cast<std::size_t>(client.handle);
  if (index >= stale_readers_.size()) stale_readers_.resize(index + 1);
  stale_readers_[index] = allowed ? std::optional(client.id) : std::nullopt;
}

bool Cluster::allows_stale_reads(const Client& client) const {
  const auto index = static_cast<std::size_t>(client.handle);
  return index < stale_readers_.size() && stale_readers_[index] == client.id;
}

}  // namespace miftah
