#include <spdlog/spdlog.h>

#include "protocol/commands/commands.hpp"
#include "protocol/text.hpp"
#include "store/journal/compactor.hpp"

namespace miftah::commands {
namespace {

void compact_journal(const Call& call) {
  Compactor* compactor = call.service.compactor;
  if (compactor == nullptr) return call.reply.error("ERR the server runs with --no-journal");
  if (call.service.journal_fails()) return call.reply.error(kJournalFailing);
  if (compactor->active())
    return call.reply.error("ERR Background append only file rewriting already in progress");
  compactor->begin();
  call.reply.status("Background append only file rewriting started");
}

// The loop ends its turn first. It would not wait for a sync, so earlier writes get theirs here, and are
// answered.
void shut_down(const Call& call) {
  if (!outside_multi(call)) return;
  const Args options = call.args.subspan(1);
  const auto given = [&](std::string_view option) {
    return std::ranges::count_if(options, [&](std::string_view word) { return is_word(word, option); });
  };
  const auto known = given("save") + given("nosave") + given("now") + given("force");
  if (given("abort") > 0 && given("abort") == std::ssize(options))
    return call.reply.error("ERR No shutdown in progress.");
  if (known != std::ssize(options) || (given("save") > 0 && given("nosave") > 0))
    return call.reply.error(kSyntaxError);
  if (given("force") == 0 && given("save") > 0 && call.service.journal == nullptr)
    return call.reply.error("ERR nothing can be saved, since the server runs with --no-journal");
  if (given("force") == 0 && call.service.journal_fails())
    return call.reply.error("ERR the journal is failing; SHUTDOWN FORCE stops the server all the same");
  spdlog::info("client {} sent SHUTDOWN", call.client.id);
  if (call.service.journal != nullptr) call.service.journal->settle();
  call.service.stopping = call.client.leaving = true;
}

// No setting is ever written down, so there is nothing to do. Sentinel needs the OK.
void rewrite_config(const Call& call) {
  call.reply.ok();
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"bgrewriteaof",   0, 0,     kNoKeys, NoData, compact_journal, kActsOutside | kNoScript | kSlow},
  {"shutdown",       0, kMany, kNoKeys, NoData, shut_down, kActsOutside | kNoScript | kNotQueued},
  {"config|rewrite", 1, 1,     kNoKeys, NoData, rewrite_config},
});
// clang-format on

}  // namespace

constinit const CommandRows kControlRows = kRows;

}  // namespace miftah::commands
