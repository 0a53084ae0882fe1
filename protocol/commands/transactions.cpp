#include <fmt/core.h>

#include "protocol/commands/commands.hpp"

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
  call.client.transaction->doom();
  call.reply.error(fmt::format("ERR Command '{}' not allowed inside a transaction", call.spec.name));
  return false;
}

void abort_because(const Call& call, std::string_view error) {
  call.reply.error(fmt::format("EXECABORT Transaction discarded because of: {}", error));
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
  if (transaction->doomed())
    return call.reply.error("EXECABORT Transaction discarded because of previous errors.");
  if (transaction->writes() && !call.service.writable) return abort_because(call, kJournalFailing);
  if (transaction->watched_key_changed()) return call.reply.null_array();
  // A store that evicts finds room command by command. Any other must not run out halfway.
  call.store().memory().request += transaction->held();
  if (!call.store().evicts() && transaction->added_bytes() > 0 &&
      !call.store().admit(transaction->added_bytes())) {
    return abort_because(call, kStoreFull);
  }

  call.reply.array(transaction->size());
  Words& words = call.service.queued_words;
  for (std::size_t i = 0; i < transaction->size(); ++i) {
    const Transaction::Queued queued = transaction->pop(words);
    const Key key(call.client.db, words.size() > 1 ? words[1] : "", queued.first_key);
    const Call inner{call.service, call.client, call.reply, spec_of(queued.command), words, key};
    run(inner);
  }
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
