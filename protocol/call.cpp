#include "protocol/call.hpp"

#include <fmt/core.h>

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

std::string subcommand_error(const CommandSpec& spec, Args args) {
  if (const Subcommand* chosen = find_subcommand(spec.command, args[1])) {
    const std::size_t given = args.size() - 2;
    if (given >= chosen->min_args && given <= chosen->max_args) return {};
    return arity_error(fmt::format("{}|{}", spec.name, chosen->name));
  }
  std::string error =
      fmt::format("ERR unknown subcommand '{}'. This server's {} offers:", printable(args[1]), spec.name);
  for (const Subcommand& offered : all_subcommands()) {
    if (offered.parent == spec.command) error.append(" ").append(offered.name);
  }
  return error;
}

bool has_overlong_key(const CommandSpec& spec, Args args) {
  if (spec.keys == KeyLayout::NoKeys || spec.keys == KeyLayout::Counted) return false;
  if (spec.keys == KeyLayout::First) return args[1].size() > kMaxKeyBytes;
  for (std::size_t i = 1; i < args.size(); i += spec.keys == KeyLayout::Pairs ? 2 : 1) {
    if (args[i].size() > kMaxKeyBytes) return true;
  }
  return false;
}

// Each of these is out of line, so that the usual request does not pay for its locals.

[[gnu::noinline]] void reject_unknown(const Call& call) {
  call.reject(unknown_command_error(call.args));
}

[[gnu::noinline]] void reject_arity(const Call& call) {
  call.reject(arity_error(call.spec.name));
}

[[gnu::noinline]] bool accept_subcommand(const Call& call) {
  const std::string error = subcommand_error(call.spec, call.args);
  if (!error.empty()) call.reject(error);
  return error.empty();
}

[[gnu::noinline]] void queue(const Call& call) {
  Transaction& transaction = *call.client.transaction;
  if (transaction.push({call.spec.command, call.key.hash}, call.args)) return call.reply.status("QUEUED");
  call.service.log_spent_budget("refused a transaction", transaction.held());
  call.reject(kBudgetSpent);
}

}  // namespace

[[gnu::flatten]] void dispatch(const Call& call) {
  const CommandSpec& spec = call.spec;
  const Client& client = call.client;
  const std::size_t given = call.args.size() - 1;
  if (!client.authenticated && !spec.is(kBeforeAuth)) {
    return call.reject(client.dialect == Dialect::Line ? "NOAUTH send AUTH <password> first"
                                                       : "NOAUTH Authentication required.");
  }
  if (spec.command == Command::Unknown || (spec.is(kLineOnly) && client.dialect != Dialect::Line)) {
    return reject_unknown(call);
  }
  if (!spec.takes(given)) return reject_arity(call);
  if (spec.is(kHasSubcommands) && given > 0 && !accept_subcommand(call)) return;
  if (has_overlong_key(spec, call.args)) return call.reject("ERR key is too long: the limit is 65535 bytes");
  if (spec.writes() && !call.service.writable) return call.reject(kJournalFailing);
  if (client.queueing() && !spec.is(kNotQueued)) return queue(call);
  run(call);
}

void run(const Call& call) {
  ++call.service.statistics.commands;
  call.service.wrote |= call.spec.writes();
  const bool by_subcommand = call.spec.is(kHasSubcommands) && call.args.size() > 1;
  (by_subcommand ? find_subcommand(call.spec.command, call.args[1])->run : call.spec.run)(call);
}

std::optional<std::int64_t> Call::integer(std::size_t index) const {
  const std::optional<std::int64_t> number = parse_integer(args[index]);
  if (number) return number;
  if (client.dialect != Dialect::Line) {
    reply.error(kNotAnInteger);
  } else {
    reply.error(fmt::format("ERR '{}' is not an integer or out of range", printable(args[index])));
  }
  return std::nullopt;
}

[[gnu::flatten]] bool Call::admit(std::size_t value_size, Millis deadline, std::size_t copy) const {
  if (value_size > kMaxValueBytes) {
    reply.error(kValueTooLarge);
    return false;
  }
  // The worst case usually fits, which saves a lookup.
  return store().has_room(Store::worst_case(key.bytes.size(), value_size) += {.copy = copy}, key.db) ||
         admit(store().demand(key, value_size, deadline) += {.copy = copy});
}

bool Call::admit(const Demand& demand) const {
  const bool admitted = store().admit(demand, key);
  if (!admitted) {
    reply.error(store().could_hold(demand.record) ? kStoreFull : kCanNeverFit);
  }
  return admitted;
}

void Call::reject(std::string_view error) const {
  if (spec.command != Command::Exec) {
    if (client.queueing()) client.transaction->doom();
    return reply.error(error);
  }
  client.transaction.reset();
  if (error.starts_with("ERR ")) error.remove_prefix(4);
  reply.error(fmt::format("EXECABORT Transaction discarded because of: {}", error));
}

void Call::wrong_arity() const {
  reply.error(arity_error(spec.name));
}

}  // namespace miftah
