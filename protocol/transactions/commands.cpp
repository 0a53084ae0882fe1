#include "protocol/commands/commands.hpp"

#include <fmt/format.h>

namespace miftah::commands {
namespace {

constexpr std::size_t kLongestLateReply = 512;

Transaction& transaction_of(const Call& call) {
  auto& transaction = call.client.transaction;
  if (!transaction) transaction = std::make_unique<Transaction>(call.store());
  return *transaction;
}

// Runs a command once the rest has succeeded, and puts its reply where it belongs.
void run_last(const Call& call, Output::Mark place, const std::shared_ptr<std::size_t>& inserted) {
  call.attempt.when_done(
      [&service = call.service, &attempt = call.attempt, &client = call.client, &output = call.reply.output(),
       &spec = call.spec, args = std::vector(call.args.begin(), call.args.end()),
       dialect = call.client.mode.dialect, place, inserted] {
        Output own(service.store.memory());
        own.secure(kLongestLateReply);
        Reply reply(own, dialect);
        run({service, attempt, client, reply, spec, args, Key()});
        output.secure(own.size());
        output.insert({place.text + *inserted, place.shares}, own.text().view());
        *inserted += own.size();
      },
      call.args.size_bytes());
}

void run_queued(const Call& exec, const Transaction& transaction) {
  Scratch<kKiB> scratch(exec.store().memory());
  Words words(&scratch);
  words.reserve(kKiB / sizeof(std::string_view));
  std::shared_ptr<std::size_t> inserted;
  for (std::string_view queue = transaction.queue(); !queue.empty();) {
    const auto [spec, hash] = Transaction::take(queue, words);
    const Key key(exec.db(), words[first_key_index(spec, words)], hash);
    const Call call{exec.service, exec.attempt, exec.client, exec.reply, spec, words, key};
    if (spec.is(kActsOutside)) [[unlikely]] {
      if (!inserted) inserted = std::make_shared<std::size_t>();
      run_last(call, exec.reply.output().mark(), inserted);
    } else {
      run(call);
    }
  }
}

void multi(const Call& call) {
  if (!outside_multi(call)) return;
  transaction_of(call).queueing = true;
  call.reply.ok();
}

// The transaction is kept until the attempt has succeeded, since it may have to run again.
void exec(const Call& call) {
  Client& client = call.client;
  if (!client.queueing()) return call.reply.error("ERR EXEC without MULTI");
  const Transaction& transaction = *client.transaction;
  if (!transaction.cause().empty()) return call.reject(transaction.cause());
  if (transaction.doomed()) {
    call.reply.error("EXECABORT Transaction discarded because of previous errors.");
  } else if (transaction.writes() && !call.attempt.writable) {
    return call.reject(call.service.write_refusal());
  } else if (transaction.watched_key_changed()) {
    call.reply.null_array();
  } else {
    call.reply.array(transaction.size());
    run_queued(call, transaction);
  }
  call.attempt.when_done([&client] { client.transaction.reset(); });
}

void watch(const Call& call) {
  if (!outside_multi(call)) return;
  Transaction& transaction = transaction_of(call);
  call.attempt.when_undone(
      [&transaction, before = transaction.watched()] { transaction.unwatch_from(before); });
  call.for_each_key([&](const Key& key, std::size_t /*index*/) { transaction.watch(key); });
  call.reply.ok();
}

// Inside a transaction there is nothing to do, since EXEC forgets the keys anyway.
void unwatch(const Call& call) {
  if (!call.client.queueing()) call.client.transaction.reset();
  call.reply.ok();
}

void discard(const Call& call) {
  if (!call.client.queueing()) return call.reply.error("ERR DISCARD without MULTI");
  call.client.transaction.reset();
  call.reply.ok();
}

using enum Effect;
constexpr unsigned kAtOnce = kNotQueued | kNoScript;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"multi",   0, 0,     kNoKeys,  NoData, multi, kAtOnce},
  {"exec",    0, 0,     kNoKeys,  NoData, exec, kAtOnce | kRunsCommands | kSlow | kEndsTransaction},
  {"discard", 0, 0,     kNoKeys,  NoData, discard, kAtOnce},
  {"watch",   1, kMany, kAllKeys, NoData, watch, kAtOnce},
  {"unwatch", 0, 0,     kNoKeys,  NoData, unwatch, kNoScript},
});
// clang-format on

}  // namespace

constinit const CommandRows kTransactionRows = kRows;

bool outside_multi(const Call& call) {
  if (!call.client.queueing()) return true;
  call.reject(fmt::format("ERR Command '{}' not allowed inside a transaction", call.spec.name));
  return false;
}

}  // namespace miftah::commands
