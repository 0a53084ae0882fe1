#include "protocol/commands/commands.hpp"

#include <fmt/format.h>

#include "protocol/cluster/cluster.hpp"
#include "protocol/lua/scripts.hpp"
#include "protocol/messaging/messaging.hpp"
#include "protocol/replication/replication.hpp"

namespace miftah::commands {
namespace {

// Every server works out the same id from the address, so nobody has to keep or exchange one.
std::string node_id(const Endpoint& server) {
  const Digest digest = sha1_hex(server.text());
  return {digest.begin(), digest.end()};
}

void own_id(const Call& call, const Cluster& cluster) {
  call.reply.text(node_id(cluster.self()));
}

void key_slot(const Call& call, const Cluster& /*cluster*/) {
  call.reply.integer(slot_of(call.args[2]));
}

void list_slots(const Call& call, const Cluster& cluster) {
  std::map<SlotRange, const Shard*> in_order;
  for (const Shard& shard : cluster.map().shards()) {
    for (const SlotRange range : shard.ranges) in_order[range] = &shard;
  }
  Reply& reply = call.reply;
  reply.array(in_order.size());
  for (const auto& [range, shard] : in_order) {
    reply.array(2 + shard->servers.size());
    reply.integer(range.first);
    reply.integer(range.last);
    for (const Endpoint& server : shard->servers) {
      reply.array(4);
      reply.text(server.host);
      reply.integer(server.port);
      reply.text(node_id(server));
      reply.map(0);
    }
  }
}

// Servers do not watch each other, so each is said to be online, and only its own offset is known.
void describe_server(const Call& call, const Cluster& cluster, const Shard& shard, const Endpoint& server) {
  Service& service = call.service;
  const auto text = [&](std::string_view name, std::string_view value) {
    call.reply.text(name);
    call.reply.text(value);
  };
  const auto number = [&](std::string_view name, std::int64_t value) {
    call.reply.text(name);
    call.reply.integer(value);
  };
  const bool has_offset = server == cluster.self() && service.uses_replication();
  call.reply.map(7);
  text("id", node_id(server));
  number(service.settings.tls_cert_file.empty() ? "port" : "tls-port", server.port);
  text("ip", server.host);
  text("endpoint", server.host);
  text("role", server == shard.primary() ? "master" : "replica");
  number("replication-offset",
         has_offset ? static_cast<std::int64_t>(service.replication().stream.offset()) : 0);
  text("health", server == cluster.self() && service.is_loading ? "loading" : "online");
}

void list_shards(const Call& call, const Cluster& cluster) {
  Reply& reply = call.reply;
  reply.array(cluster.map().shards().size());
  for (const Shard& shard : cluster.map().shards()) {
    reply.map(2);
    reply.text("slots");
    reply.array(2 * shard.ranges.size());
    for (const SlotRange range : shard.ranges) {
      reply.integer(range.first);
      reply.integer(range.last);
    }
    reply.text("nodes");
    reply.array(shard.servers.size());
    for (const Endpoint& server : shard.servers) describe_server(call, cluster, shard, server);
  }
}

// There is no bus, so its port and the times of its pings are 0. The epoch is always 1.
void list_nodes(const Call& call, const Cluster& cluster) {
  std::string text;
  for (const Shard& shard : cluster.map().shards()) {
    for (const Endpoint& server : shard.servers) {
      text += fmt::format("{} {}:{}@0 {}", node_id(server), server.host, server.port,
                          server == cluster.self() ? "myself," : "");
      text += server == shard.primary() ? fmt::format("master - 0 0 1 connected {}\n", shard.slots_text(" "))
                                        : fmt::format("slave {} 0 0 1 connected\n", node_id(shard.primary()));
    }
  }
  call.reply.verbatim(text);
}

void describe_cluster(const Call& call, const Cluster& cluster) {
  std::size_t servers = 0;
  for (const Shard& shard : cluster.map().shards()) servers += shard.servers.size();
  call.reply.verbatim(fmt::format(
      "cluster_state:ok\r\ncluster_slots_assigned:{0}\r\ncluster_slots_ok:{0}\r\ncluster_slots_pfail:0\r\n"
      "cluster_slots_fail:0\r\ncluster_known_nodes:{1}\r\ncluster_size:{2}\r\ncluster_current_epoch:1\r\n"
      "cluster_my_epoch:1\r\ncluster_messages_dropped:{3}\r\n",
      kHashSlots, servers, cluster.map().shards().size(), cluster.outbox.dropped));
}

// CLUSTER RELAY <a slot of the sender> <channel> <message> is how one server passes a PUBLISH to another. It
// goes no further than to this server's replicas, and a sender in the same shard has told those too.
void take_relayed(const Call& call, const Cluster& cluster) {
  Service& service = call.service;
  const std::optional<std::int64_t> origin = call.integer(2);
  if (!origin) return;
  if (*origin < 0 || std::cmp_greater_equal(*origin, kHashSlots)) return call.reply.error("ERR Invalid slot");
  call.attempt.make_undoable(call);
  if (service.uses_replication() && !cluster.holds(static_cast<HashSlot>(*origin))) {
    service.replication().replicas.relay_message(
        {service, call.attempt, call.client, call.reply, call.spec, call.args.subspan(2), call.key});
  }
  if (service.uses_messaging())
    service.messaging().channels.publish(Channels::Kind::Channel, call.args[3], call.args[4]);
  call.reply.ok();
}

template <void (*kHandler)(const Call&, const Cluster&)>
void in_cluster(const Call& call) {
  if (!call.service.cluster) return call.reply.error("ERR This instance has cluster support disabled");
  kHandler(call, *call.service.cluster);
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"cluster",         1, kMany, kNoKeys, NoData, nullptr, kHasSubcommands},
  {"cluster|slots",   1, 1,     kNoKeys, NoData, in_cluster<list_slots>},
  {"cluster|shards",  1, 1,     kNoKeys, NoData, in_cluster<list_shards>},
  {"cluster|nodes",   1, 1,     kNoKeys, NoData, in_cluster<list_nodes>},
  {"cluster|info",    1, 1,     kNoKeys, NoData, in_cluster<describe_cluster>},
  {"cluster|myid",    1, 1,     kNoKeys, NoData, in_cluster<own_id>},
  {"cluster|keyslot", 2, 2,     kNoKeys, NoData, in_cluster<key_slot>},
  {"cluster|relay",   4, 4,     kNoKeys, NoData, in_cluster<take_relayed>, kNoScript},
});
// clang-format on

}  // namespace

constinit const CommandRows kClusterRows = kRows;

}  // namespace miftah::commands
