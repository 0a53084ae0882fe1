#include <fmt/core.h>

#include "protocol/commands/commands.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

Transaction& transaction_of(const Call& call) {
  auto& transaction = call.client.transaction;
  if (!transaction) transaction = std::make_unique<Transaction>(call.store(), call.service.budget);
  return *transaction;
}

// Replies with an error inside MULTI.
bool outside_multi(const Call& call) {
  if (!call.client.queueing()) return true;
  call.reject(fmt::format("ERR Command '{}' not allowed inside a transaction", call.spec.name));
  return false;
}

// What a command that adds data will need, judged by the store as it is now.
Demand demand_of(const Call& call) {
  const Args args = call.args;
  if (call.spec.keys == KeyLayout::Pairs) return demand_of_pairs(call.store(), call.client.db, args);
  const Record old = call.store().find(call.key);
  const std::size_t old_size = old ? old.value().size() : 0;
  const Millis deadline = old ? old.deadline() : kNever;
  const auto of_size = [&](std::size_t size, Millis until) {
    return size > kMaxValueBytes ? Demand() : call.store().demand(call.key, size, until);
  };
  switch (call.spec.command) {
    case Command::Set: return of_size(args[2].size(), args.size() > 4 ? 0 : deadline);
    case Command::SetNx:
    case Command::GetSet: return of_size(args[2].size(), kNever);
    case Command::SetEx:
    case Command::PSetEx: return of_size(args[3].size(), 0);
    case Command::Append: return of_size(old_size + args[2].size(), deadline);
    case Command::SetRange:
      return of_size(std::max<std::size_t>(old_size, parse_integer(args[2]).value_or(0) + args[3].size()),
                     deadline);
    default: return of_size(old_size, deadline);  // a counter
  }
}

template <typename Visit>
void for_each_queued(const Call& exec, const Transaction& transaction, Visit visit) {
  Words& words = exec.service.queued_words;
  for (std::string_view queue = transaction.queue(); !queue.empty();) {
    const Transaction::Queued queued = Transaction::take(queue, words);
    const Key key(exec.client.db, words.size() > 1 ? words[1] : "", queued.first_key);
    visit(Call{exec.service, exec.client, exec.reply, spec_of(queued.command), words, key});
  }
}

// A store that evicts finds room command by command. Any other should not run out halfway.
bool has_room_for(const Call& exec, const Transaction& transaction) {
  if (exec.store().evicts() || !transaction.writes()) return true;
  Demand demand;
  for_each_queued(exec, transaction, [&](const Call& call) {
    if (call.spec.effect == Effect::Adds) demand += demand_of(call);
  });
  return exec.store().admit(demand, Key(exec.client.db, "", 0));
}

}  // namespace

void multi(const Call& call) {
  if (!outside_multi(call)) return;
  transaction_of(call).queueing = true;
  call.reply.ok();
}

void exec(const Call& call) {
  if (!call.client.queueing()) return call.reply.error("ERR EXEC without MULTI");
  const std::unique_ptr<Transaction> transaction = std::move(call.client.transaction);
  if (transaction->doomed()) {
    return call.reply.error("EXECABORT Transaction discarded because of previous errors.");
  }
  if (transaction->writes() && !call.service.writable) return call.reject(kJournalFailing);
  if (transaction->watched_key_changed()) return call.reply.null_array();
  if (!has_room_for(call, *transaction)) return call.reject(kStoreFull);
  call.reply.array(transaction->size());
  for_each_queued(call, *transaction, run);
}

void discard(const Call& call) {
  if (!call.client.queueing()) return call.reply.error("ERR DISCARD without MULTI");
  unwatch(call);
}

void watch(const Call& call) {
  if (!outside_multi(call)) return;
  Transaction& transaction = transaction_of(call);
  call.for_each_key(1, [&](const Key& key, std::size_t /*index*/) {
    if (!transaction.doomed() && !transaction.watch(key)) transaction.doom();
  });
  if (transaction.doomed()) return call.reply.error(kBudgetSpent);
  call.reply.ok();
}

void unwatch(const Call& call) {
  call.client.transaction.reset();
  call.reply.ok();
}

}  // namespace miftah::commands
