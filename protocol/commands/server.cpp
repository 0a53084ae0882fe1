#include "protocol/commands/commands.hpp"
#include "protocol/glob.hpp"
#include "protocol/text.hpp"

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
  if (spec.keys == KeyLayout::Counted) flags.emplace_back("movablekeys");
  reply.set(flags.size());
  for (const std::string_view flag : flags) reply.status(flag);

  std::array<int, 3> first_last_step{};
  if (spec.keys == KeyLayout::First) first_last_step = {1, 1, 1};
  if (spec.keys == KeyLayout::All) {
    first_last_step = {1, spec.max_args == kMany ? -1 : static_cast<int>(spec.max_args), 1};
  }
  if (spec.keys == KeyLayout::Pairs) first_last_step = {1, -1, 2};
  for (const int number : first_last_step) reply.integer(number);
  for (int i = 0; i < 4; ++i) reply.set(0);  // access categories, tips, key specifications, subcommands
}

}  // namespace

void config_get(const Call& call) {
  const Args patterns = call.args.subspan(2);
  std::map<std::string_view, std::string_view> found;
  for (const std::string_view pattern : patterns) {
    const std::string lower = lowered(pattern);
    for (const auto& [name, value] : call.service.settings) {
      if (glob_matches(lower, name)) found[name] = value;
    }
  }
  call.reply.map(found.size());
  for (const auto& [name, value] : found) {
    call.reply.text(name);
    call.reply.text(value);
  }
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

}  // namespace miftah::commands
