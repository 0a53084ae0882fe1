#include "protocol/lua/shebang.hpp"

#include <fmt/format.h>

#include "protocol/text.hpp"

namespace miftah {
namespace {

constexpr std::string_view kBlanks = " \t\r\v\f";
constexpr std::string_view kFlagsOption = "flags=";
constexpr auto kFlags = std::to_array<std::string_view>(
    {"no-writes", "allow-oom", "allow-stale", "no-cluster", "allow-cross-slot-keys"});

// Takes the next word off the line, without any quotes around it.
std::string_view take_word(std::string_view& line) {
  std::string_view word = line.substr(0, line.find_first_of(kBlanks));
  line.remove_prefix(std::min(line.find_first_not_of(kBlanks, word.size()), line.size()));
  const bool quoted = word.size() > 1 && word.front() == word.back() && (word[0] == '"' || word[0] == '\'');
  return quoted ? word.substr(1, word.size() - 2) : word;
}

Shebang refusal(std::string_view problem, std::string_view word) {
  return {.error = fmt::format("ERR {}: {}", problem, printable(word))};
}

}  // namespace

Shebang read_shebang(std::string_view source) {
  if (!source.starts_with("#!")) return {};
  std::string_view line = source.substr(0, source.find('\n'));
  if (line.size() == source.size()) return {.error = "ERR Invalid script shebang"};
  if (std::ranges::count(line, '"') % 2 != 0 || std::ranges::count(line, '\'') % 2 != 0) {
    return {.error = "ERR Invalid engine in script shebang"};
  }

  const std::string_view engine = take_word(line).substr(2);
  Writes writes = Writes::Maybe;
  Slots slots = Slots::One;
  while (!line.empty()) {
    const std::string_view option = take_word(line);
    if (!option.starts_with(kFlagsOption)) return refusal("Unknown lua shebang option", option);
    if (option == kFlagsOption) continue;
    for (std::size_t at = kFlagsOption.size(); at <= option.size();) {
      const std::string_view flag = option.substr(at, option.find(',', at) - at);
      if (std::ranges::count(kFlags, flag) == 0) return refusal("Unexpected flag in script shebang", flag);
      if (flag == "no-writes") writes = Writes::Never;
      if (flag == "no-cluster") slots = Slots::None;
      if (flag == "allow-cross-slot-keys" && slots == Slots::One) slots = Slots::Any;
      at += flag.size() + 1;
    }
  }
  if (is_word(engine, "lua")) return {.writes = writes, .slots = slots};
  return {.error = fmt::format("ERR Could not find scripting engine '{}'", printable(engine))};
}

}  // namespace miftah
