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

// A refusal inside MULTI dooms the transaction.
[[gnu::cold]] void refuse(const Call& call, std::string_view error) {
  if (call.spec.command == Command::Exec) {
    call.client.transaction.reset();
    if (error.starts_with("ERR ")) error.remove_prefix(4);
    return call.reply.error(fmt::format("EXECABORT Transaction discarded because of: {}", error));
  }
  if (call.client.queueing()) call.client.transaction->doom();
  call.reply.error(error);
}

}  // namespace

void dispatch(const Call& call) {
  const CommandSpec& spec = call.spec;
  Client& client = call.client;
  const std::size_t given = call.args.size() - 1;
  if (!client.authenticated && !spec.is(kBeforeAuth)) return refuse(call, "NOAUTH Authentication required.");
  if (spec.command == Command::Unknown || (spec.is(kLineOnly) && client.dialect != Dialect::Line)) {
    return refuse(call, unknown_command_error(call.args));
  }
  if (given < spec.min_args || given > spec.max_args) return refuse(call, arity_error(spec.name));
  if (spec.is(kHasSubcommands) && given > 0) {
    if (const std::string error = subcommand_error(spec, call.args); !error.empty())
      return refuse(call, error);
  }
  if (has_overlong_key(spec, call.args)) return refuse(call, "ERR key is too long: the limit is 65535 bytes");
  if (spec.writes() && !call.service.writable) return refuse(call, kJournalFailing);

  if (!client.queueing() || spec.is(kNotQueued)) return run(call);
  if (client.transaction->push({spec.command, call.key.hash}, call.args)) return call.reply.status("QUEUED");
  call.service.log_spent_budget("refused a transaction", client.transaction->held());
  refuse(call, kBudgetSpent);
}

void run(const Call& call) {
  ++call.service.statistics.commands;
  call.service.wrote |= call.spec.writes();
  const bool by_subcommand = call.spec.is(kHasSubcommands) && call.args.size() > 1;
  (by_subcommand ? find_subcommand(call.spec.command, call.args[1])->run : call.spec.run)(call);
}

std::optional<std::int64_t> Call::integer(std::size_t index) const {
  const std::optional<std::int64_t> number = parse_integer(args[index]);
  if (!number) reply.error(kNotAnInteger);
  return number;
}

bool Call::admit(std::size_t value_size, Millis deadline) const {
  if (value_size <= kMaxValueBytes && store().admit(key, value_size, deadline)) return true;
  reply.error(value_size > kMaxValueBytes ? kValueTooLarge : kStoreFull);
  return false;
}

void Call::wrong_arity() const {
  reply.error(arity_error(spec.name));
}

}  // namespace miftah
