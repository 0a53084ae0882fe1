#include "protocol/command.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "protocol/commands/commands.hpp"
#include "protocol/text.hpp"
#include "store/bytes.hpp"

namespace miftah {
namespace {

// The first and last four letters of a name of three or more, in lower case: all of a name of up to eight.
std::uint64_t fingerprint(std::string_view name) {
  const std::uint64_t letters =
      name.size() == 3
          ? load<std::uint16_t>(name.data()) | std::uint64_t{load<std::uint8_t>(&name[2])} << 16
          : load<std::uint32_t>(name.data()) | std::uint64_t{load<std::uint32_t>(name.end() - 4)} << 32;
  return letters | 0x2020202020202020;
}

bool is_subcommand(const CommandSpec& spec) {
  return spec.name.contains('|');
}

// Every family's rows, and an open-addressed index of their names.
struct Table {
  static constexpr std::size_t kSlots = 1024;
  struct Named {
    std::uint64_t print = 0;
    std::size_t size = 0;
    const CommandSpec* spec = nullptr;
  };

  static std::size_t first_slot(std::uint64_t print) { return print * 0x9E3779B97F4A7C15 >> 54; }

  Table() {
    for (const CommandRows family : commands::families())
      rows.insert(rows.end(), family.begin(), family.end());
    first_subcommand = std::ranges::stable_partition(rows, std::not_fn(is_subcommand)).begin() - rows.begin();
    std::ranges::sort(std::span(rows).subspan(first_subcommand), {}, &CommandSpec::name);
    for (std::size_t id = 1; id < rows.size(); ++id) {
      rows[id].id = static_cast<std::uint16_t>(id);
      if (id >= first_subcommand) continue;
      std::size_t slot = first_slot(fingerprint(rows[id].name));
      while (by_name[slot].spec != nullptr) slot = (slot + 1) % kSlots;
      by_name[slot] = {fingerprint(rows[id].name), rows[id].name.size(), &rows[id]};
    }
  }

  std::vector<CommandSpec> rows{1};  // the first stands for any unknown command
  std::size_t first_subcommand;
  std::array<Named, kSlots> by_name{};
};
const Table kTable;

}  // namespace

const CommandSpec& find_command(std::string_view name) {
  if (name.size() < 3) return spec_of(0);
  const std::uint64_t print = fingerprint(name);
  for (std::size_t slot = Table::first_slot(print);; slot = (slot + 1) % Table::kSlots) {
    const auto& [its_print, size, spec] = kTable.by_name[slot];
    if (spec == nullptr) return spec_of(0);
    if (its_print != print || size != name.size()) continue;
    if (name.size() <= sizeof print || is_word(name, spec->name)) return *spec;
  }
}

const CommandSpec& find_subcommand(const CommandSpec& parent, std::string_view name) {
  for (const CommandSpec& spec : subcommands_of(parent)) {
    if (is_word(name, spec.name.substr(parent.name.size() + 1))) return spec;
  }
  return spec_of(0);
}

const CommandSpec& spec_of(std::uint16_t id) {
  return kTable.rows[id];
}

CommandRows all_commands() {
  return CommandRows(kTable.rows).subspan(1, kTable.first_subcommand - 1);
}

// They stand together, being sorted by name.
CommandRows subcommands_of(const CommandSpec& parent) {
  const auto belongs = [&](const CommandSpec& spec) {
    return spec.name.substr(0, spec.name.find('|')) == parent.name;
  };
  const CommandRows rows = CommandRows(kTable.rows).subspan(kTable.first_subcommand);
  const auto first = std::ranges::find_if(rows, belongs);
  return {first, std::find_if_not(first, rows.end(), belongs)};
}

std::size_t announcer_index(KeyLayout keys, Args args) {
  if (keys.count_at != kStreamKeys.count_at) return keys.count_at;
  std::size_t index = 1;
  while (index < args.size() && !is_word(args[index], "streams")) index += 2;  // past an option and its value
  return index;
}

std::size_t counted_keys(KeyLayout keys, Args args) {
  const std::size_t announcer = announcer_index(keys, args);
  if (announcer >= args.size()) return 0;
  if (keys.count_at == kStreamKeys.count_at) return (args.size() - announcer - 1) / 2;
  return std::clamp<std::int64_t>(parse_integer(args[keys.count_at]).value_or(0), 0,
                                  std::ssize(args) - keys.count_at - 1);
}

}  // namespace miftah
