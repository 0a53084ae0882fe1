#include "protocol/call.hpp"

#include <fmt/format.h>

#include "protocol/cluster/cluster.hpp"
#include "protocol/diagnosis/diagnosis.hpp"
#include "protocol/handler.hpp"
#include "protocol/messaging/messaging.hpp"
#include "protocol/text.hpp"

namespace miftah {
namespace {

std::string arity_error(std::string_view name) {
  return fmt::format("ERR wrong number of arguments for '{}' command", name);
}

std::string unknown_command_error(Args args) {
  constexpr std::size_t kQuoted = 128;
  std::string quoted;
  for (const std::string_view word : args.subspan(1)) {
    if (quoted.size() >= kQuoted) break;
    quoted += fmt::format("'{}' ", printable(word.substr(0, word.find('\0')), kQuoted - quoted.size()));
  }
  return fmt::format("ERR unknown command '{}', with args beginning with: {}", printable(args[0]), quoted);
}

std::string unknown_subcommand_error(const CommandSpec& spec, Args args) {
  std::string error =
      fmt::format("ERR unknown subcommand '{}'. This server's {} offers:", printable(args[1]), spec.name);
  for (const CommandSpec& offered : subcommands_of(spec))
    error.append(" ").append(offered.name.substr(spec.name.size() + 1));
  return error;
}

bool has_overlong_key(const Call& call) {
  if (call.spec.keys.is_one_key()) return call.key.bytes.size() > kMaxKeyBytes;
  bool found = false;
  for_each_key_index(call.spec.keys, call.args,
                     [&](std::size_t i) { found |= call.args[i].size() > kMaxKeyBytes; });
  return found && !call.spec.is(kRunsCommands);
}

// Each of these is out of line, so that the usual request does not pay for its locals.

[[gnu::noinline]] void reject_unknown(const Call& call) {
  call.service.diagnosis->note_unknown(call.args[0]);
  call.reject(unknown_command_error(call.args));
}

[[gnu::noinline]] void reject_arity(const Call& call) {
  call.reject(arity_error(call.spec.name));
}

[[gnu::noinline]] void reject_subscriber(const Call& call) {
  call.reject(
      fmt::format("ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are "
                  "allowed in this context",
                  call.spec.name));
}

// A client that was blocked is told why it no longer is.
[[gnu::noinline]] void reject_write(const Call& call) {
  if (!call.client.wait || !Blocking::answer_if_over(call)) call.reject(call.service.write_refusal());
}

[[gnu::noinline]] void queue(const Call& call) {
  call.client.transaction->push({call.spec, call.key.hash}, call.args);
  call.reply.status("QUEUED");
}

[[gnu::noinline]] void dispatch_subcommand(const Call& call) {
  const CommandSpec& chosen = find_subcommand(call.spec, call.args[1]);
  if (!chosen.known()) {
    call.service.diagnosis->note_unknown(call.args[1], call.spec.name);
    return call.reject(unknown_subcommand_error(call.spec, call.args));
  }
  if (call.attempt.request == &call) call.client.last_command = chosen.id;
  dispatch({call.service, call.attempt, call.client, call.reply, chosen, call.args,
            first_key(call.db(), chosen, call.args)});
}

}  // namespace

[[gnu::flatten]] void dispatch(const Call& call) {
  const CommandSpec& spec = call.spec;
  const std::size_t given = call.args.size() - 1;
  if (!call.client.mode.authenticated && !spec.is(kBeforeAuth)) {
    return call.reject(call.speaks(Dialect::Line) ? "NOAUTH send AUTH <password> first"
                                                  : "NOAUTH Authentication required.");
  }
  if (!spec.known() || (spec.is(kLineOnly) && !call.speaks(Dialect::Line))) return reject_unknown(call);
  if (!spec.takes(given)) return reject_arity(call);
  if (spec.is(kHasSubcommands) && given > 0) return dispatch_subcommand(call);
  if (call.client.mode.subscribed && call.speaks(Dialect::Resp2) && !spec.is(kWhileSubscribed))
    return reject_subscriber(call);
  if (has_overlong_key(call)) return call.reject("ERR key is too long: the limit is 65535 bytes");
  if (call.service.cluster && !call.service.cluster->admits(call)) return;
  if (spec.writes() && !call.attempt.writable) return reject_write(call);
  if (call.client.queueing() && !spec.is(kNotQueued)) return queue(call);
  run(call);
}

void run(const Call& call) {
  Service& service = call.service;
  if (service.follows_commands || call.spec.is(kRunsCommands)) return service.diagnosis->run(call);
  run_handler(call);
  // A reply that is not whole undoes the attempt.
  if (call.reply.output().left_out() == 0) ++service.statistics.calls[call.spec.id];
  if (call.reply.has_error()) service.diagnosis->note_failure(call);
}

std::optional<std::int64_t> Call::integer(std::size_t index) const {
  const std::optional<std::int64_t> number = parse_integer(args[index]);
  if (number) return number;
  if (!speaks(Dialect::Line)) {
    reply.error(kNotAnInteger);
  } else {
    reply.error(fmt::format("ERR '{}' is not an integer or out of range", printable(args[index])));
  }
  return std::nullopt;
}

void Call::publish_miss(const Key& wanted) const {
  if (service.uses_messaging()) service.messaging().key_events.publish(events::kKeyMiss, "keymiss", wanted);
}

void Call::reject(std::string_view error) const {
  if (spec.is(kEndsTransaction)) {
    client.transaction.reset();
    if (error.starts_with("ERR ")) error.remove_prefix(4);
    reply.error(fmt::format("EXECABORT Transaction discarded because of: {}", error));
  } else {
    if (client.queueing()) client.transaction->doom({});
    reply.error(error);
  }
  service.diagnosis->note_rejection(*this);
}

void Call::refuse(std::string_view error) const {
  reply.output().secure(error.size() + kKiB);
  reject(error);
}

void Call::wrong_type(Type held) const {
  if (!speaks(Dialect::Line)) {
    return reply.error("WRONGTYPE Operation against a key holding the wrong kind of value");
  }
  reply.error(fmt::format("WRONGTYPE the key holds a {}; use a Redis client for that", name_of(held)));
}

void Call::wrong_arity() const {
  reply.error(arity_error(spec.name));
}

}  // namespace miftah
