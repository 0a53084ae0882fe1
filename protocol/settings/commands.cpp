#include "protocol/commands/commands.hpp"

#include <fmt/format.h>

#include <map>

#include "protocol/commands/glob.hpp"
#include "protocol/settings/table.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

using settings::BadValue;
using settings::Setting;

void config_get(const Call& call) {
  std::map<std::string_view, const Setting*> found;
  for (const std::string_view word : call.args.subspan(2)) {
    std::pmr::string pattern(word, &call.store().memory());
    std::ranges::transform(pattern, pattern.begin(), to_lower);
    for (const Setting& row : settings::table()) {
      for (const std::string_view name : {row.name, row.alias}) {
        if (row.read != nullptr && !name.empty() && glob_matches(pattern, name)) found[name] = &row;
      }
    }
  }
  call.reply.map(found.size());
  for (const auto& [name, row] : found) {
    call.reply.text(name);
    call.reply.text(row->read(call.service.settings));
  }
}

// The pairs are written to a copy, which replaces the settings only if all of them are good.
void config_set(const Call& call) {
  const Args pairs = call.args.subspan(2);
  if (pairs.size() % 2 != 0) return call.reply.error(kSyntaxError);
  Settings wanted = call.service.settings;
  std::vector<const Setting*> rows;
  std::string_view blamed;
  try {
    for (std::size_t i = 0; i < pairs.size(); i += 2) {
      const Setting* row = settings::find(blamed = pairs[i]);
      if (row == nullptr) {
        return call.reply.error(fmt::format("ERR Unknown option or number of arguments for CONFIG SET - '{}'",
                                            printable(blamed)));
      }
      if (row->write == nullptr) throw BadValue("can't set immutable config");
      for (std::size_t earlier = 0; earlier < i; earlier += 2) {
        if (lowered(pairs[earlier]) == lowered(blamed)) throw BadValue("duplicate parameter");
      }
      rows.push_back(row);
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
      blamed = is_word(pairs[2 * i], rows[i]->name) ? rows[i]->name : rows[i]->alias;
      rows[i]->write(wanted, pairs[2 * i + 1]);
    }
    for (const Setting* row : rows) {
      blamed = row->name;
      if (row->check != nullptr) row->check(call.service, wanted);
    }
  } catch (const BadValue& error) {
    return call.reply.error(
        fmt::format("ERR CONFIG SET failed (possibly related to argument '{}') - {}", blamed, error.what()));
  }
  settings::put_in_force(call.service, std::move(wanted));
  call.reply.ok();
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"config",     1, kMany, kNoKeys, NoData, nullptr, kHasSubcommands | kNoScript},
  {"config|get", 2, kMany, kNoKeys, NoData, config_get},
  {"config|set", 3, kMany, kNoKeys, NoData, config_set, kActsOutside},
});
// clang-format on

}  // namespace

constinit const CommandRows kSettingRows = kRows;

}  // namespace miftah::commands
