#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace miftah {

// clang-format off
enum class Command : std::uint8_t {
  Get, Set, SetNx, SetEx, PSetEx, GetSet, GetDel, GetEx, MGet, MSet, MSetNx, Append, StrLen, GetRange,
  SetRange, Incr, Decr, IncrBy, DecrBy, IncrByFloat, DelIfEq, DelEx,
  Del, Unlink, Exists, Touch, Type, Rename, RenameNx, Expire, PExpire, ExpireAt, PExpireAt, Ttl, PTtl,
  ExpireTime, PExpireTime, Persist, Scan, Keys, DbSize, FlushDb, FlushAll, Select,
  Multi, Exec, Discard, Watch, Unwatch,
  Eval, EvalSha, Script,
  Ping, Echo, Quit, Auth, Hello, Client, ReadOnly, Help,
  Info, Config, CommandList, Time,
  Unknown,
};
// clang-format on

// A request's words. The first is the command's name.
using Args = std::span<const std::string_view>;

// Which of the words are keys.
enum class KeyLayout : std::uint8_t { NoKeys, First, All, Pairs, Counted };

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
constexpr unsigned kEndsInText = 64;  // in the line protocol, its last argument is the rest of the line

struct Call;

// One row of the command table, which serves both dialects, transactions and scripts.
struct CommandSpec {
  bool is(unsigned trait) const { return (traits & trait) != 0; }
  bool writes() const { return effect >= Effect::Changes; }
  bool takes(std::size_t args) const { return args >= min_args && args <= max_args; }

  Command command;
  std::string_view name;
  unsigned min_args;  // not counting the name
  unsigned max_args;
  KeyLayout keys;
  Effect effect;
  void (*run)(const Call&);
  unsigned traits = 0;
  std::string_view usage = {};  // in the line protocol, where it takes exactly min_args; empty if not offered
};

struct Subcommand {
  Command parent;
  std::string_view name;
  unsigned min_args;
  unsigned max_args;
  void (*run)(const Call&);
};

Command find_command(std::string_view name);
const CommandSpec& spec_of(Command command);
std::span<const CommandSpec> all_commands();
[[gnu::noinline]] const Subcommand* find_subcommand(Command parent, std::string_view name);
std::span<const Subcommand> all_subcommands();

}  // namespace miftah
