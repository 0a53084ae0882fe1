#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace miftah {

// A request's words. The first is the command's name.
using Args = std::span<const std::string_view>;

// Which of the words are keys: every `step`th from `first` to `last`, which counts from the end if it is
// negative; and then, after the word at `count_at`, as many as that says.
struct KeyLayout {
  bool is_one_key() const { return last == 1 && count_at == 0; }

  std::int16_t first = 0;
  std::int16_t last = 0;
  std::int16_t step = 1;
  std::int16_t count_at = 0;
};
constexpr KeyLayout kNoKeys{};
constexpr KeyLayout kFirstKey{1, 1};
constexpr KeyLayout kTwoKeys{1, 2};
constexpr KeyLayout kAllKeys{1, -1};
// XREAD has no count: its keys are the first half of the words after STREAMS.
constexpr KeyLayout kStreamKeys{.count_at = -1};

enum class Effect : std::uint8_t {
  NoData,
  Reads,
  Changes,  // writes, but needs little or no room
  Adds,
};

constexpr unsigned kMany = ~0U;  // no limit on the number of arguments

// Traits
constexpr unsigned kBeforeAuth = 1;
constexpr unsigned kNotQueued = 2;  // runs at once inside MULTI
constexpr unsigned kNoScript = 4;
constexpr unsigned kLineOnly = 8;
constexpr unsigned kSlow = 16;  // may take long, so the clock is read after it
constexpr unsigned kHasSubcommands = 32;
constexpr unsigned kEndsInText = 64;    // in the line protocol, its last argument is the rest of the line
constexpr unsigned kNeedsNoUndo = 128;  // nothing can fail once it has changed something
constexpr unsigned kRunsCommands = 256;
constexpr unsigned kActsOutside = 512;  // no undo can take it back, so a transaction runs it last
constexpr unsigned kEndsTransaction = 1024;
constexpr unsigned kStoresValue = 2048;      // as it is, so that a large one needs no copy
constexpr unsigned kWhileSubscribed = 4096;  // allowed to a RESP2 subscriber
constexpr unsigned kPublishes = 8192;

struct Call;

// One row of the command table, which serves both dialects, transactions and scripts. Each file of handlers
// lists its own rows. A subcommand is a row named "command|subcommand".
struct CommandSpec {
  bool known() const { return id != 0; }
  bool is(unsigned trait) const { return (traits & trait) != 0; }
  bool writes() const { return effect >= Effect::Changes; }
  bool takes(std::size_t args) const { return args >= min_args && args <= max_args; }

  std::string_view name;
  unsigned min_args = 0;  // not counting the first word
  unsigned max_args = kMany;
  KeyLayout keys;
  Effect effect = Effect::NoData;
  void (*run)(const Call&) = nullptr;
  unsigned traits = 0;
  std::string_view usage = {};  // in the line protocol, where it takes exactly min_args; empty if not offered
  std::uint16_t id = 0;         // its place in the table
};
using CommandRows = std::span<const CommandSpec>;

// These two return a row that is not known() if there is none.
const CommandSpec& find_command(std::string_view name);
const CommandSpec& find_subcommand(const CommandSpec& parent, std::string_view name);
const CommandSpec& spec_of(std::uint16_t id);
// Without the subcommands.
CommandRows all_commands();
CommandRows subcommands_of(const CommandSpec& parent);

// The index of the word that announces keys, and how many it does, as far as there are words for them.
std::size_t announcer_index(KeyLayout keys, Args args);
std::size_t counted_keys(KeyLayout keys, Args args);

// Calls visit(index) for each word that is a key.
template <typename Visit>
void for_each_key_index(KeyLayout keys, Args args, Visit visit) {
  const std::size_t end = std::min(keys.last + (keys.last < 0 ? args.size() : 0) + 1, args.size());
  for (std::size_t i = keys.first; i > 0 && i < end; i += keys.step) visit(i);
  if (keys.count_at == 0) return;
  const std::size_t announcer = announcer_index(keys, args);
  for (std::size_t i = 1, count = counted_keys(keys, args); i <= count; ++i) visit(announcer + i);
}

}  // namespace miftah
