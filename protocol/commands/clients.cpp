#include <fmt/format.h>

#include <algorithm>

#include "protocol/commands/commands.hpp"
#include "protocol/commands/identity.hpp"
#include "protocol/messaging/messaging.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

constexpr std::size_t kMaxLabelBytes = 1024;

std::string_view label_of(const Client& client, Label which) {
  if (!client.labels) return {};
  std::string_view rest = *client.labels;
  for (int before = 0; before < static_cast<int>(which); ++before) rest.remove_prefix(rest.find(' ') + 1);
  return rest.substr(0, rest.find(' '));
}

// Which clients LIST or KILL means.
struct Filter {
  bool matches(const Call& call, const Peer& peer) const {
    const Client& client = *peer.client;
    return !nobody && is_replica.value_or(client.is_replica) == client.is_replica && !client.killed &&
           !(skip_me && &client == &call.client) &&
           subscribed.value_or(client.mode.subscribed) == client.mode.subscribed &&
           (ids.empty() || std::ranges::find(ids, client.id) != ids.end()) &&
           address.value_or(peer.address) == peer.address &&
           local_address.value_or(peer.local_address) == peer.local_address;
  }

  std::vector<std::uint64_t> ids;
  std::optional<std::string_view> address;
  std::optional<std::string_view> local_address;
  std::optional<bool> subscribed;
  std::optional<bool> is_replica;
  bool skip_me = false;
  bool nobody = false;
};

// Returns an error, or nothing. `at` is left on the option's last word.
std::string read_filter_option(Args args, std::size_t& at, Filter& filter) {
  const std::string_view option = args[at];
  if (++at == args.size()) return std::string(kSyntaxError);
  const std::string value = lowered(args[at]);
  if (is_word(option, "id")) {
    for (; at < args.size() && parse_integer(args[at]).value_or(0) > 0; ++at) {
      filter.ids.push_back(parse_integer(args[at]).value_or(0));
    }
    if (at < args.size() && parse_integer(args[at])) return "ERR client-id should be greater than 0";
    if (filter.ids.empty()) return std::string(kSyntaxError);
    --at;
  } else if (is_word(option, "addr")) {
    filter.address = args[at];
  } else if (is_word(option, "laddr")) {
    filter.local_address = args[at];
  } else if (is_word(option, "skipme") && (value == "yes" || value == "no")) {
    filter.skip_me = value == "yes";
  } else if (is_word(option, "type")) {
    filter.nobody = value == "master" || value == "primary";
    filter.is_replica = value == "replica" || value == "slave";
    filter.subscribed = value == "pubsub";
    if (!filter.nobody && !*filter.is_replica && value != "normal" && value != "pubsub") {
      return fmt::format("ERR Unknown client type '{}'", printable(args[at]));
    }
  } else {
    return std::string(kSyntaxError);
  }
  return {};
}

std::optional<std::vector<Peer>> matching_peers(const Call& call, Filter filter) {
  for (std::size_t at = filter.address ? 3 : 2; at < call.args.size(); ++at) {
    if (const std::string error = read_filter_option(call.args, at, filter); !error.empty()) {
      call.reply.error(error);
      return std::nullopt;
    }
  }
  std::vector<Peer> peers = call.service.list_peers();
  std::erase_if(peers, [&](const Peer& peer) { return !filter.matches(call, peer); });
  return peers;
}

std::optional<Peer> find_peer(const Call& call, std::uint64_t id) {
  for (Peer& peer : call.service.list_peers()) {
    if (peer.client->id == id && !peer.client->killed) return std::move(peer);
  }
  return std::nullopt;
}

std::string flags_of(const Client& client) {
  std::string flags;
  if (client.is_replica) flags += 'S';
  if (client.monitors) flags += 'O';
  if (client.mode.subscribed) flags += 'P';
  if (client.queueing()) flags += 'x';
  if (Blocking::is_blocked(client)) flags += 'b';
  if (client.leaving) flags += 'c';
  return flags.empty() ? "N" : flags;
}

std::string describe(const Call& call, const Peer& peer) {
  const Client& client = *peer.client;
  const Millis now = call.store().now();
  const auto seconds_since = [&](Millis then) { return (now - std::min(now, then)) / 1000; };
  const auto subscriptions = [&](Channels::Kind kind) {
    return client.mode.subscribed ? call.service.messaging().channels.count(client, kind) : 0;
  };
  const std::string_view command = spec_of(client.last_command).name;
  return fmt::format(
      "id={} addr={} laddr={} name={} age={} idle={} flags={} db={} sub={} psub={} ssub={} multi={} watch={} "
      "qbuf={} omem={} cmd={} "
      "user=default resp={} lib-name={} lib-ver={}\n",
      client.id, peer.address, peer.local_address, label_of(client, Label::Name),
      seconds_since(client.connected_at), seconds_since(client.active_at), flags_of(client), client.mode.db,
      subscriptions(Channels::Kind::Channel), subscriptions(Channels::Kind::Pattern),
      subscriptions(Channels::Kind::Shard),
      client.queueing() ? static_cast<std::int64_t>(client.transaction->size()) : -1,
      client.transaction ? client.transaction->watched() : 0, peer.input_bytes, peer.output_bytes,
      command.empty() ? "NULL" : command, client.mode.dialect == Dialect::Resp3 ? 3 : 2,
      label_of(client, Label::Library), label_of(client, Label::LibraryVersion));
}

void set_last_word_as(const Call& call, std::string_view what, Label label) {
  if (!check_label(call, what, call.args.back())) return;
  set_label(call, label, call.args.back());
  call.reply.ok();
}

void client_list(const Call& call) {
  const auto peers = matching_peers(call, {});
  if (!peers) return;
  const Output::Mark start = call.reply.output().mark();
  for (const Peer& peer : *peers) call.reply.output().append(describe(call, peer));
  call.reply.verbatim_at(start);
}

void client_info(const Call& call) {
  const std::optional<Peer> own = find_peer(call, call.client.id);
  call.reply.verbatim(own ? describe(call, *own) : "");
}

void client_reply(const Call& call) {
  if (!outside_multi(call)) return;
  Client::Replies& replies = call.client.mode.replies;
  if (is_word(call.args[2], "on")) {
    replies = Client::Replies::On;
    call.reply.ok();
  } else if (is_word(call.args[2], "off")) {
    replies = Client::Replies::Off;
  } else if (!is_word(call.args[2], "skip")) {
    call.reply.error(kSyntaxError);
  } else if (replies != Client::Replies::Off) {
    replies = Client::Replies::SkipNext;
  }
}

void client_unblock(const Call& call) {
  const bool has_reason = call.args.size() == 4;
  const bool with_error = has_reason && is_word(call.args[3], "error");
  if (has_reason && !with_error && !is_word(call.args[3], "timeout")) {
    return call.reply.error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
  }
  const std::optional<std::int64_t> id = call.integer(2);
  if (!id) return;
  const std::optional<Peer> peer = find_peer(call, *id);
  const std::string_view error = with_error ? "UNBLOCKED client unblocked via CLIENT UNBLOCK" : "";
  const bool ended =
      peer && peer->client->wait && call.service.messaging().blocking.unblock(*peer->client, error);
  call.reply.integer(ended ? 1 : 0);
}

void client_kill(const Call& call) {
  const bool by_address = call.args.size() == 3;
  const auto peers =
      matching_peers(call, by_address ? Filter{.address = call.args[2]} : Filter{.skip_me = true});
  if (!peers) return;
  for (const Peer& peer : *peers) {
    if (peer.client == &call.client) {
      call.client.leaving = true;
    } else {
      peer.client->killed = true;
      call.service.woken.push_back(peer.client->handle);
    }
  }
  if (!by_address) return call.reply.integer(std::ssize(*peers));
  if (peers->empty()) return call.reply.error("ERR No such client");
  call.reply.ok();
}

void client_setname(const Call& call) {
  set_last_word_as(call, "Client names", Label::Name);
}

void client_setinfo(const Call& call) {
  const std::string_view attribute = call.args[2];
  if (is_word(attribute, "lib-name")) return set_last_word_as(call, attribute, Label::Library);
  if (is_word(attribute, "lib-ver")) return set_last_word_as(call, attribute, Label::LibraryVersion);
  call.reply.error(fmt::format("ERR Unrecognized option '{}'", printable(attribute)));
}

void client_getname(const Call& call) {
  const std::string_view name = label_of(call.client, Label::Name);
  if (name.empty()) return call.reply.null();
  call.reply.text(name);
}

void client_id(const Call& call) {
  call.reply.integer(static_cast<std::int64_t>(call.client.id));
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"client",         1, kMany, kNoKeys, NoData, nullptr, kHasSubcommands | kNoScript | kSlow},
  {"client|id",      1, 1,     kNoKeys, NoData, client_id},
  {"client|setname", 2, 2,     kNoKeys, NoData, client_setname},
  {"client|getname", 1, 1,     kNoKeys, NoData, client_getname},
  {"client|setinfo", 3, 3,     kNoKeys, NoData, client_setinfo},
  {"client|list",    1, kMany, kNoKeys, NoData, client_list},
  {"client|info",    1, 1,     kNoKeys, NoData, client_info},
  {"client|reply",   2, 2,     kNoKeys, NoData, client_reply, kNotQueued},
  {"client|unblock", 2, kMany, kNoKeys, NoData, client_unblock, kActsOutside},
  {"client|kill",    2, kMany, kNoKeys, NoData, client_kill, kActsOutside},
});
// clang-format on

}  // namespace

constinit const CommandRows kClientRows = kRows;

void set_label(const Call& call, Label label, std::string_view text) {
  Client& client = call.client;
  std::string all;
  for (const Label each : {Label::Name, Label::Library, Label::LibraryVersion}) {
    all.append(each == label ? text : label_of(client, each)).append(" ");
  }
  if (!client.labels) client.labels = std::make_unique<std::pmr::string>("   ", &call.store().memory());
  // Putting it back allocates nothing, since a string keeps its capacity.
  call.attempt.when_undone([&client, old = std::string(*client.labels)] { client.labels->assign(old); },
                           client.labels->size());
  client.labels->assign(all);
}

bool check_label(const Call& call, std::string_view what, std::string_view text) {
  if (text.size() > kMaxLabelBytes) {
    call.reply.error(fmt::format("ERR {} cannot be longer than {} bytes.", what, kMaxLabelBytes));
  } else if (std::ranges::any_of(text, [](char c) { return c < '!' || c > '~'; })) {
    call.reply.error(fmt::format("ERR {} cannot contain spaces, newlines or special characters.", what));
  } else {
    return true;
  }
  return false;
}

}  // namespace miftah::commands
