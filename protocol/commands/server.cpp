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
  // Cluster clients route these by their channel.
  if (spec.is(kPublishes) || spec.name.ends_with("subscribe")) flags.emplace_back("pubsub");
  if (spec.is(kNoScript)) flags.emplace_back("noscript");
  if (spec.is(kBeforeAuth)) flags.emplace_back("no_auth");
  if (spec.keys.count_at != 0) flags.emplace_back("movablekeys");
  reply.set(flags.size());
  for (const std::string_view flag : flags) reply.status(flag);

  for (const int number : {spec.keys.first, spec.keys.last}) reply.integer(number);
  reply.integer(spec.keys.first > 0 ? spec.keys.step : 0);
  for (int i = 0; i < 3; ++i) reply.set(0);  // access categories, tips, key specifications
  const CommandRows subcommands = spec.is(kHasSubcommands) ? subcommands_of(spec) : CommandRows();
  subcommands.empty() ? reply.set(0) : reply.array(subcommands.size());
  for (const CommandSpec& subcommand : subcommands) describe(subcommand, reply);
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

void command_info(const Call& call) {
  const Args names = call.args.subspan(2);
  if (names.empty()) return command_list(call);
  call.reply.array(names.size());
  for (const std::string_view name : names) {
    const std::size_t bar = name.find('|');
    const CommandSpec& parent = find_command(name.substr(0, bar));
    const CommandSpec& spec =
        bar == std::string_view::npos ? parent : find_subcommand(parent, name.substr(bar + 1));
    spec.known() && is_in_resp(spec) ? describe(spec, call.reply) : call.reply.null();
  }
}

void command_keys(const Call& call) {
  const Args words = call.args.subspan(2);
  const CommandSpec& parent = find_command(words[0]);
  const CommandSpec& spec =
      parent.is(kHasSubcommands) && words.size() > 1 ? find_subcommand(parent, words[1]) : parent;
  if (!spec.known() || !is_in_resp(spec)) return call.reply.error("ERR Invalid command specified");
  if (spec.keys.first == 0 && spec.keys.count_at == 0)
    return call.reply.error("ERR The command has no key arguments");
  if (!spec.takes(words.size() - 1))
    return call.reply.error("ERR Invalid number of arguments specified for command");
  std::size_t count = 0;
  for_each_key_index(spec.keys, words, [&](std::size_t /*index*/) { ++count; });
  if (count == 0 && !spec.is(kRunsCommands))
    return call.reply.error("ERR Invalid arguments specified for command");
  call.reply.array(count);
  for_each_key_index(spec.keys, words, [&](std::size_t index) { call.reply.text(words[index]); });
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
  {"command",         0, kMany, kNoKeys, NoData, command_list, kHasSubcommands},
  {"command|count",   1, 1,     kNoKeys, NoData, command_count},
  {"command|info",    1, kMany, kNoKeys, NoData, command_info},
  {"command|getkeys", 2, kMany, kNoKeys, NoData, command_keys},
  {"time",            0, 0,     kNoKeys, NoData, server_time},
});
// clang-format on

}  // namespace

constinit const CommandRows kServerRows = kRows;

}  // namespace miftah::commands
