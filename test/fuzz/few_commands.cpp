// Stands in for the command table, which would bring the whole server into the parsers' fuzzers.
// It has a row for each way in which a line can be split.

#include "protocol/command.hpp"
#include "protocol/text.hpp"

namespace miftah {

const CommandSpec& find_command(std::string_view name) {
  static constexpr CommandSpec kUnknown{};
  static constexpr std::array kRows{
      CommandSpec{.name = "ping", .id = 1},
      CommandSpec{.name = "get", .min_args = 1, .id = 2},
      CommandSpec{.name = "expire", .min_args = 2, .id = 3},
      CommandSpec{.name = "auth", .min_args = 1, .traits = kEndsInText, .id = 4},
      CommandSpec{.name = "set", .min_args = 2, .traits = kEndsInText, .id = 5},
  };
  const auto* row =
      std::ranges::find_if(kRows, [&](const CommandSpec& spec) { return is_word(name, spec.name); });
  return row == kRows.end() ? kUnknown : *row;
}

}  // namespace miftah
