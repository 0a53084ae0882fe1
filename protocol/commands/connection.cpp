#include <fmt/format.h>

#include "protocol/cluster/cluster.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/commands/identity.hpp"
#include "protocol/diagnosis/diagnosis.hpp"
#include "protocol/lines/refusals.hpp"
#include "protocol/messaging/messaging.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

// The time taken depends on the attempt's length alone.
bool same_secret(std::string_view attempt, std::string_view secret) {
  volatile std::size_t difference = attempt.size() ^ secret.size();
  for (std::size_t i = 0; i < attempt.size(); ++i) {
    difference = difference | static_cast<unsigned char>(attempt[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

// Replies only on failure.
bool authenticate(const Call& call, std::string_view user, std::string_view attempt) {
  const std::string& password = call.service.settings.password;
  if ((password.empty() || same_secret(attempt, password)) && user == "default") {
    return call.client.mode.authenticated = true;
  }
  call.reply.error("WRONGPASS invalid username-password pair or user is disabled.");
  return false;
}

void describe_server(const Call& call) {
  Reply& reply = call.reply;
  const auto field = [&](std::string_view name, std::string_view text) {
    reply.text(name);
    reply.text(text);
  };
  reply.map(7);
  field("server", "miftah");
  field("version", kRedisVersion);
  reply.text("proto");
  reply.integer(call.client.mode.dialect == Dialect::Resp3 ? 3 : 2);
  reply.text("id");
  reply.integer(static_cast<std::int64_t>(call.client.id));
  field("mode", call.service.cluster ? "cluster" : "standalone");
  field("role", call.service.is_replica() ? "replica" : "master");
  reply.text("modules");
  reply.array(0);
}

void ping(const Call& call) {
  if (call.args.size() > 2) return call.wrong_arity();
  // So that probes notice.
  if (call.service.is_loading) return call.reject(kLoading);
  if (call.service.journal_fails()) return call.reject(kJournalFailing);
  if (call.client.mode.subscribed && call.speaks(Dialect::Resp2)) {
    call.reply.array(2);
    call.reply.text("pong");
    return call.reply.text(call.args.size() == 2 ? call.args[1] : "");
  }
  if (call.args.size() == 1) return call.reply.status("PONG");
  call.reply.text(call.args[1]);
}

void quit(const Call& call) {
  call.client.leaving = true;
  call.reply.ok();
}

void auth(const Call& call) {
  if (call.args.size() > 3) return call.reply.error(kSyntaxError);
  if (call.args.size() == 2 && call.service.settings.password.empty()) {
    call.reply.set_usage({});
    return call.reply.error(
        "ERR AUTH <password> called without any password configured for the default user. Are you sure your "
        "configuration is correct?");
  }
  if (authenticate(call, call.args.size() == 3 ? call.args[1] : "default", call.args.back())) call.reply.ok();
}

void hello(const Call& call) {
  call.attempt.make_undoable(call);
  Dialect dialect = call.client.mode.dialect;
  if (call.args.size() > 1) {
    const std::optional<std::int64_t> version = parse_integer(call.args[1]);
    if (!version) return call.reply.error("ERR Protocol version is not an integer or out of range");
    if (*version != 2 && *version != 3) return call.reply.error("NOPROTO unsupported protocol version");
    dialect = *version == 3 ? Dialect::Resp3 : Dialect::Resp2;
  }
  Args credentials;
  std::optional<std::string_view> name;
  for (std::size_t i = 2; i < call.args.size(); ++i) {
    if (is_word(call.args[i], "auth") && i + 2 < call.args.size()) {
      credentials = call.args.subspan(i + 1, 2);
      i += 2;
    } else if (is_word(call.args[i], "setname") && i + 1 < call.args.size()) {
      name = call.args[++i];
      if (!check_label(call, "Client names", call.args[i])) return;
    } else {
      return call.reply.error(fmt::format("ERR Syntax error in HELLO option '{}'", printable(call.args[i])));
    }
  }
  if (!credentials.empty() && !authenticate(call, credentials[0], credentials[1])) return;
  if (!call.client.mode.authenticated) {
    return call.reply.error(
        "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH "
        "<user> <pass> option can be used to authenticate the client and select the RESP protocol version at "
        "the same time");
  }
  if (name) set_label(call, Label::Name, *name);
  call.client.mode.dialect = dialect;
  call.reply.switch_to(dialect);
  describe_server(call);
}

// The library's name and version stay, and so does a CLIENT REPLY SKIP that was meant for this command.
void reset(const Call& call) {
  Client& client = call.client;
  if (client.labels) set_label(call, Label::Name, {});
  if (call.service.uses_messaging()) call.service.messaging().forget(client);
  call.service.diagnosis->forget(client);
  if (call.service.cluster) call.service.cluster->allow_stale_reads(client, false);
  client.transaction.reset();
  const bool is_skipped = client.mode.replies == Client::Replies::Skip;
  client.mode = {.dialect = Dialect::Resp2,
                 .authenticated = call.service.settings.password.empty(),
                 .replies = is_skipped ? Client::Replies::Skip : Client::Replies::On};
  call.reply.switch_to(Dialect::Resp2);
  call.reply.status("RESET");
}

// Outside a cluster, a replica serves reads without being asked.
template <bool kReadOnly>
void choose_access(const Call& call) {
  Cluster* cluster = call.service.cluster.get();
  if (cluster != nullptr && &call.client == &call.attempt.request->client)  // not a script's own
    call.attempt.when_done(
        [cluster, &client = call.client] { cluster->allow_stale_reads(client, kReadOnly); });
  call.reply.ok();
}

void help_with(const Call& call, std::string_view name) {
  const CommandSpec& spec = find_command(name);
  if (!spec.usage.empty()) return call.reply.text(spec.usage);
  call.reply.set_usage({});
  call.reply.error(not_in_line_protocol(spec, name));
}

void help(const Call& call) {
  if (call.args.size() == 2) return help_with(call, call.args[1]);
  std::string usages;
  for (const CommandSpec& spec : all_commands()) {
    if (!spec.usage.empty()) usages.append(usages.empty() ? "" : " | ").append(spec.usage);
  }
  call.reply.text(usages);
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"ping",      0, kMany, kNoKeys, NoData, ping, kWhileSubscribed, "PING"},
  {"echo",      1, 1,     kNoKeys, NoData, ping},
  {"quit",      0, kMany, kNoKeys, NoData, quit, kBeforeAuth | kNotQueued | kNoScript | kWhileSubscribed, "QUIT"},
  {"auth",      1, kMany, kNoKeys, NoData, auth, kBeforeAuth | kNoScript | kEndsInText, "AUTH <password>"},
  {"hello",     0, kMany, kNoKeys, NoData, hello, kBeforeAuth | kNoScript},
  {"reset",     0, 0,     kNoKeys, NoData, reset, kBeforeAuth | kNotQueued | kNoScript | kWhileSubscribed},
  {"readonly",  0, 0,     kNoKeys, NoData, choose_access<true>},
  {"readwrite", 0, 0,     kNoKeys, NoData, choose_access<false>},
  {"help",      0, 1,     kNoKeys, NoData, help, kLineOnly, "HELP [<command>]"},
});
// clang-format on

}  // namespace

constinit const CommandRows kConnectionRows = kRows;

}  // namespace miftah::commands
