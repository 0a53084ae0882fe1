#include "protocol/commands/commands.hpp"

namespace miftah::commands {
namespace {

bool is_in_resp(const CommandSpec& spec) {
  return !spec.is(kLineOnly);
}

std::int64_t resp_command_count() {
  return std::count_if(all_commands().begin(), all_commands().end(), is_in_resp);
}

void describe(const CommandSpec& spec, Reply& reply) {
  reply.array(10);
  reply.text(spec.name);
  const std::int64_t words = spec.min_args + 1;
  reply.integer(spec.min_args == spec.max_args ? words : -words);

  std::vector<std::string_view> flags;
  if (spec.writes()) flags.emplace_back("write");
  if (spec.effect == Effect::Reads) flags.emplace_back("readonly");
  if (spec.effect == Effect::Adds) flags.emplace_back("denyoom");
  if (spec.is(kNoScript)) flags.emplace_back("noscript");
  if (spec.is(kBeforeAuth)) flags.emplace_back("no_auth");
  if (spec.keys.count_at != 0) flags.emplace_back("movablekeys");
  reply.set(flags.size());
  for (const std::string_view flag : flags) reply.status(flag);

  for (const int number : {spec.keys.first, spec.keys.last}) reply.integer(number);
  reply.integer(spec.keys.first > 0 ? spec.keys.step : 0);
  for (int i = 0; i < 4; ++i) reply.set(0);  // access categories, tips, key specifications, subcommands
}

void command_count(const Call& call) {
  call.reply.integer(resp_command_count());
}

void command_list(const Call& call) {
  call.reply.array(resp_command_count());
  for (const CommandSpec& spec : all_commands()) {
    if (is_in_resp(spec)) describe(spec, call.reply);
  }
}

void server_time(const Call& call) {
  const std::int64_t micros = wall_time().count();
  call.reply.array(2);
  call.reply.text(std::to_string(micros / 1'000'000));
  call.reply.text(std::to_string(micros % 1'000'000));
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"command",       0, kMany, kNoKeys, NoData, command_list, kHasSubcommands},
  {"command|count", 1, 1,     kNoKeys, NoData, command_count},
  {"time",          0, 0,     kNoKeys, NoData, server_time},
});
// clang-format on

}  // namespace

constinit const CommandRows kServerRows = kRows;

}  // namespace miftah::commands
