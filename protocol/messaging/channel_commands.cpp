#include <fmt/format.h>

#include "protocol/cluster/cluster.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/commands/glob.hpp"
#include "protocol/messaging/messaging.hpp"
#include "protocol/replication/replication.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

using Kind = Channels::Kind;
using enum Channels::Kind;

Channels& channels_of(const Call& call) {
  return call.service.messaging().channels;
}

// Channels and patterns are counted together, and shard channels apart.
void confirm(const Call& call, Kind kind, std::optional<std::string_view> name) {
  const auto count = [&](Kind counted) { return channels_of(call).count(call.client, counted); };
  const auto write = [&](Reply& reply) {
    reply.push(3);
    reply.text(call.spec.name);
    name ? reply.text(*name) : reply.null();
    reply.integer(static_cast<std::int64_t>(kind == Shard ? count(Shard) : count(Channel) + count(Pattern)));
  };
  if (call.client.mode.replies == Client::Replies::On) return write(call.reply);
  call.service.messaging().post_office.post(call.client, write);  // CLIENT REPLY does not silence pushes
}

template <Kind kKind>
void subscribe(const Call& call) {
  if (kKind == Shard && !call.may_wait())
    return call.reply.error("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
  call.attempt.make_undoable(call);
  for (const std::string_view name : call.args.subspan(1)) {
    channels_of(call).subscribe(call.client, kKind, name);
    confirm(call, kKind, name);
  }
}

template <Kind kKind>
void unsubscribe(const Call& call) {
  Channels& channels = channels_of(call);
  call.attempt.make_undoable(call);
  for (const std::string_view name : call.args.subspan(1)) {
    channels.unsubscribe(call.client, kKind, name);
    confirm(call, kKind, name);
  }
  if (call.args.size() > 1) return;
  if (channels.count(call.client, kKind) == 0) return confirm(call, kKind, std::nullopt);
  channels.unsubscribe_all(call.client, kKind, [&](std::string_view name) { confirm(call, kKind, name); });
}

template <Kind kKind>
void publish(const Call& call) {
  if (call.service.uses_replication()) call.service.replication().replicas.relay_message(call);
  if (call.service.cluster) call.service.cluster->relay_message(call);
  if (!call.service.uses_messaging() || channels_of(call).empty()) return call.reply.integer(0);
  call.attempt.make_undoable(call);
  call.reply.integer(static_cast<std::int64_t>(channels_of(call).publish(kKind, call.args[1], call.args[2])));
}

template <Kind kKind>
void list_channels(const Call& call) {
  if (call.args.size() > 3) {
    return call.reply.error(
        fmt::format("ERR unknown subcommand or wrong number of arguments for '{}'. Try PUBSUB HELP.",
                    printable(call.args[1])));
  }
  const Output::Mark start = call.reply.output().mark();
  std::size_t count = 0;
  channels_of(call).for_each_name(kKind, [&](std::string_view name) {
    if (call.args.size() == 3 && !glob_matches(call.args[2], name)) return;
    call.reply.text(name);
    ++count;
  });
  call.reply.array_at(start, count);
}

template <Kind kKind>
void count_listeners(const Call& call) {
  const Args names = call.args.subspan(2);
  call.reply.array(2 * names.size());
  for (const std::string_view name : names) {
    call.reply.text(name);
    call.reply.integer(static_cast<std::int64_t>(channels_of(call).listeners(kKind, name)));
  }
}

void count_patterns(const Call& call) {
  call.reply.integer(static_cast<std::int64_t>(channels_of(call).size(Pattern)));
}

void help(const Call& call) {
  constexpr auto kLines = std::to_array<std::string_view>({
      "PUBSUB CHANNELS [<pattern>]: the channels that have a subscriber",
      "PUBSUB NUMSUB [<channel> ...]: how many subscribers each has, not counting patterns",
      "PUBSUB NUMPAT: how many patterns have a subscriber",
      "PUBSUB SHARDCHANNELS [<pattern>]: the shard channels that have a subscriber",
      "PUBSUB SHARDNUMSUB [<channel> ...]: how many subscribers each shard channel has",
  });
  call.reply.array(kLines.size());
  for (const std::string_view line : kLines) call.reply.status(line);
}

constexpr unsigned kSubscribes = kWhileSubscribed | kNoScript | kSlow;

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"subscribe",            1, kMany, kNoKeys, NoData, subscribe<Channel>, kSubscribes},
  {"psubscribe",           1, kMany, kNoKeys, NoData, subscribe<Pattern>, kSubscribes},
  {"ssubscribe",           1, kMany, kNoKeys, NoData, subscribe<Shard>, kSubscribes},
  {"unsubscribe",          0, kMany, kNoKeys, NoData, unsubscribe<Channel>, kSubscribes},
  {"punsubscribe",         0, kMany, kNoKeys, NoData, unsubscribe<Pattern>, kSubscribes},
  {"sunsubscribe",         0, kMany, kNoKeys, NoData, unsubscribe<Shard>, kSubscribes},
  {"publish",              2, 2,     kNoKeys, NoData, publish<Channel>, kPublishes},
  {"spublish",             2, 2,     kNoKeys, NoData, publish<Shard>, kPublishes},
  {"pubsub",               1, kMany, kNoKeys, NoData, nullptr, kHasSubcommands | kSlow},
  {"pubsub|channels",      1, kMany, kNoKeys, NoData, list_channels<Channel>},
  {"pubsub|shardchannels", 1, kMany, kNoKeys, NoData, list_channels<Shard>},
  {"pubsub|numsub",        1, kMany, kNoKeys, NoData, count_listeners<Channel>},
  {"pubsub|shardnumsub",   1, kMany, kNoKeys, NoData, count_listeners<Shard>},
  {"pubsub|numpat",        1, 1,     kNoKeys, NoData, count_patterns},
  {"pubsub|help",          1, 1,     kNoKeys, NoData, help},
});
// clang-format on

}  // namespace

constinit const CommandRows kChannelRows = kRows;

}  // namespace miftah::commands
