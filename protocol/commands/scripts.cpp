#include "protocol/lua/scripts.hpp"

#include "protocol/commands/commands.hpp"

namespace miftah::commands {
namespace {

void script_load(const Call& call) {
  if (const Script* script = call.service.scripts().load(call, call.args[2], Origin::Load)) {
    call.reply.text(script->name());
  }
}

void script_exists(const Call& call) {
  call.reply.array(call.args.size() - 2);
  for (const std::string_view digest : call.args.subspan(2)) {
    call.reply.integer(call.service.scripts().find(digest) != nullptr ? 1 : 0);
  }
}

void script_flush(const Call& call) {
  if (!is_flush_mode(call.args.subspan(2))) {
    return call.reply.error("ERR SCRIPT FLUSH only support SYNC|ASYNC option");
  }
  call.service.scripts().flush(call);
  call.reply.ok();
}

template <bool kByDigest, Access kAccess = Access::ReadWrite>
void eval(const Call& call) {
  constexpr std::string_view kNoSuchScript = "NOSCRIPT No matching script.";
  if (kByDigest && call.args[1].size() != kDigestLength) return call.reply.error(kNoSuchScript);
  const std::optional<std::int64_t> keys = call.integer(2);
  if (!keys) return;
  const Args rest = call.args.subspan(3);
  if (*keys < 0) return call.reply.error("ERR Number of keys can't be negative");
  if (*keys > std::ssize(rest)) {
    return call.reply.error("ERR Number of keys can't be greater than number of args");
  }

  Scripts& scripts = call.service.scripts();
  if (Script* script =
          kByDigest ? scripts.find(call.args[1]) : scripts.load(call, call.args[1], Origin::Eval)) {
    scripts.run(call, *script, kAccess, rest.first(*keys), rest.subspan(*keys));
  } else if (kByDigest) {
    call.reply.error(kNoSuchScript);
  }
}

using enum Effect;
constexpr KeyLayout kCountedKeys{.count_at = 2};
constexpr unsigned kRunsScript = kRunsCommands | kNoScript | kSlow;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"eval",          2, kMany, kCountedKeys, NoData, eval<false>, kRunsScript},
  {"evalsha",       2, kMany, kCountedKeys, NoData, eval<true>, kRunsScript},
  {"eval_ro",       2, kMany, kCountedKeys, NoData, eval<false, Access::ReadOnly>, kRunsScript},
  {"evalsha_ro",    2, kMany, kCountedKeys, NoData, eval<true, Access::ReadOnly>, kRunsScript},
  {"script",        1, kMany, kNoKeys,      NoData, nullptr, kHasSubcommands | kNoScript | kSlow},
  {"script|load",   2, 2,     kNoKeys,      NoData, script_load},
  {"script|exists", 2, kMany, kNoKeys,      NoData, script_exists},
  {"script|flush",  1, kMany, kNoKeys,      NoData, script_flush},
});
// clang-format on

}  // namespace

constinit const CommandRows kScriptRows = kRows;

}  // namespace miftah::commands
