#include "protocol/commands/commands.hpp"

#include "protocol/commands/numbers.hpp"
#include "protocol/replication/replication.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

void replica_of(const Call& call) {
  const std::optional<Endpoint> primary = Endpoint::of(call.args[1], call.args[2]);
  if (!primary && !(is_word(call.args[1], "no") && is_word(call.args[2], "one"))) {
    return call.reply.error("ERR Invalid master host or port");
  }
  const std::string error = call.service.replication().change_role(primary);
  error.empty() ? call.reply.ok() : call.reply.error(error);
}

void role(const Call& call) {
  Reply& reply = call.reply;
  const Replication& replication = call.service.replication();
  const auto offset = static_cast<std::int64_t>(replication.stream.offset());
  if (const std::optional<Follower>& follower = replication.follower) {
    reply.array(5);
    reply.text("slave");
    reply.text(follower->primary().host);
    reply.integer(follower->primary().port);
    reply.text(
        std::array{"connect", "handshake", "sync", "connected"}[std::to_underlying(follower->stage())]);
    return reply.integer(offset);
  }
  reply.array(3);
  reply.text("master");
  reply.integer(offset);
  const Output::Mark start = reply.output().mark();
  std::size_t count = 0;
  for (const Replica& replica : replication.replicas.all) {
    if (replica.client == nullptr || !replica.acknowledged) continue;
    reply.array(3);
    reply.text(replica.endpoint.host);
    reply.text(std::to_string(replica.endpoint.port));
    reply.text(std::to_string(*replica.acknowledged));
    ++count;
  }
  reply.array_at(start, count);
}

void wait(const Call& call) {
  if (call.service.is_replica()) {
    return call.reply.error(call.client.wait ? kRoleChanged
                                             : "ERR WAIT cannot be used with replica instances.");
  }
  const std::optional<std::int64_t> replicas = call.integer(1);
  if (!replicas) return;
  const auto timeout = parse_timeout(call.args[2], TimeoutIn::Milliseconds, 0);  // none is too long
  if (!timeout) return call.reply.error(timeout.error());
  call.service.replication().quorum.wait(call, std::max<std::int64_t>(*replicas, 0), *timeout);
}

// The next two are what a replica says.

void follow(const Call& call) {
  if (!outside_multi(call)) return;
  if (call.service.is_replica()) return call.reply.error("ERR it is a replica itself");
  const auto number = [&](std::size_t index) {
    return static_cast<std::uint64_t>(parse_integer(call.args[index]).value_or(0));
  };
  // A client of the Unix socket has no address.
  const Endpoint peer =
      Endpoint::parse(call.service.address_of(call.client.handle)).value_or(Endpoint{"127.0.0.1"});
  const std::optional<Endpoint> endpoint =
      Endpoint::of(call.args[2].empty() ? peer.host : call.args[2], call.args[3]);
  if (!endpoint || call.client.is_replica) return call.reply.error(kSyntaxError);
  const std::string error = call.service.replication().replicas.admit(
      call.client, {*endpoint, call.args[4], number(5), number(6) != 0, number(7) != 0, number(8)});
  error.empty() ? call.reply.ok() : call.reply.error(error);
}

// It gets no reply, which would break into the stream.
void acknowledge(const Call& call) {
  if (!call.client.is_replica) return call.reply.error("ERR only a replica acknowledges");
  Replication& replication = call.service.replication();
  if (Replica* replica = replication.replicas.find(call.client)) {
    Quorum::acknowledge(*replica, parse_integer(call.args[2]).value_or(0), call.args[3] != "0");
  }
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"replicaof",       2, 2,     kNoKeys, NoData, replica_of, kActsOutside | kNoScript | kSlow},
  {"slaveof",         2, 2,     kNoKeys, NoData, replica_of, kActsOutside | kNoScript | kSlow},
  {"role",            0, 0,     kNoKeys, NoData, role, kNoScript},
  {"wait",            2, 2,     kNoKeys, NoData, wait},
  {"replconf",        1, kMany, kNoKeys, NoData, nullptr, kHasSubcommands | kNoScript},
  {"replconf|follow", 8, 8,     kNoKeys, NoData, follow, kNotQueued},
  {"replconf|ack",    3, 3,     kNoKeys, NoData, acknowledge, kNotQueued},
});
// clang-format on

}  // namespace

constinit const CommandRows kReplicationRows = kRows;

}  // namespace miftah::commands
