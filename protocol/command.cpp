#include "protocol/command.hpp"

#include <array>

#include "protocol/commands/commands.hpp"
#include "protocol/text.hpp"

namespace miftah {
namespace {

using enum Command;
using enum KeyLayout;
using enum Effect;
using namespace commands;

// clang-format off
constexpr auto kTable = std::to_array<CommandSpec>({
  // Strings
  {Get,         "get",         1, 1,     First,   Reads,   get, 0, "GET <key>"},
  {Set,         "set",         2, kMany, First,   Adds,    set, kEndsInText, "SET <key> <value>"},
  {SetNx,       "setnx",       2, 2,     First,   Adds,    setnx},
  {SetEx,       "setex",       3, 3,     First,   Adds,    setex, kEndsInText, "SETEX <key> <seconds> <value>"},
  {PSetEx,      "psetex",      3, 3,     First,   Adds,    setex},
  {GetSet,      "getset",      2, 2,     First,   Adds,    getset},
  {GetDel,      "getdel",      1, 1,     First,   Changes, getdel},
  {GetEx,       "getex",       1, kMany, First,   Changes, getex},
  {MGet,        "mget",        1, kMany, All,     Reads,   mget},
  {MSet,        "mset",        2, kMany, Pairs,   Adds,    mset},
  {MSetNx,      "msetnx",      2, kMany, Pairs,   Adds,    mset},
  {Append,      "append",      2, 2,     First,   Adds,    append},
  {StrLen,      "strlen",      1, 1,     First,   Reads,   value_length},
  {GetRange,    "getrange",    3, 3,     First,   Reads,   getrange},
  {SetRange,    "setrange",    3, 3,     First,   Adds,    setrange},
  {Incr,        "incr",        1, 1,     First,   Adds,    incr, 0, "INCR <key>"},
  {Decr,        "decr",        1, 1,     First,   Adds,    decr, 0, "DECR <key>"},
  {IncrBy,      "incrby",      2, 2,     First,   Adds,    incrby, 0, "INCRBY <key> <n>"},
  {DecrBy,      "decrby",      2, 2,     First,   Adds,    decrby},
  {IncrByFloat, "incrbyfloat", 2, 2,     First,   Adds,    incrbyfloat},
  {DelIfEq,     "delifeq",     2, 2,     First,   Changes, delifeq},
  {DelEx,       "delex",       1, kMany, First,   Changes, delex},
  // Keys
  {Del,         "del",         1, kMany, All,     Changes, del, 0, "DEL <key>"},
  {Unlink,      "unlink",      1, kMany, All,     Changes, del},
  {Exists,      "exists",      1, kMany, All,     Reads,   exists, 0, "EXISTS <key>"},
  {Touch,       "touch",       1, kMany, All,     Reads,   exists},
  {Type,        "type",        1, 1,     First,   Reads,   type},
  {Rename,      "rename",      2, 2,     All,     Changes, rename_key},
  {RenameNx,    "renamenx",    2, 2,     All,     Changes, rename_key},
  {Expire,      "expire",      2, kMany, First,   Changes, expire, 0, "EXPIRE <key> <seconds>"},
  {PExpire,     "pexpire",     2, kMany, First,   Changes, expire},
  {ExpireAt,    "expireat",    2, kMany, First,   Changes, expire},
  {PExpireAt,   "pexpireat",   2, kMany, First,   Changes, expire},
  {Ttl,         "ttl",         1, 1,     First,   Reads,   ttl, 0, "TTL <key>"},
  {PTtl,        "pttl",        1, 1,     First,   Reads,   ttl},
  {ExpireTime,  "expiretime",  1, 1,     First,   Reads,   ttl},
  {PExpireTime, "pexpiretime", 1, 1,     First,   Reads,   ttl},
  {Persist,     "persist",     1, 1,     First,   Changes, persist, 0, "PERSIST <key>"},
  {Scan,        "scan",        1, kMany, NoKeys,  Reads,   scan, kSlow},
  {Keys,        "keys",        1, 1,     NoKeys,  Reads,   keys, kSlow},
  {DbSize,      "dbsize",      0, 0,     NoKeys,  Reads,   dbsize, 0, "DBSIZE"},
  {FlushDb,     "flushdb",     0, kMany, NoKeys,  Changes, flush},
  {FlushAll,    "flushall",    0, kMany, NoKeys,  Changes, flush},
  {Select,      "select",      1, 1,     NoKeys,  NoData,  select_db},
  // Transactions
  {Multi,       "multi",       0, 0,     NoKeys,  NoData,  multi, kNotQueued | kNoScript},
  {Exec,        "exec",        0, 0,     NoKeys,  NoData,  exec, kNotQueued | kNoScript | kSlow},
  {Discard,     "discard",     0, 0,     NoKeys,  NoData,  discard, kNotQueued | kNoScript},
  {Watch,       "watch",       1, kMany, All,     NoData,  watch, kNotQueued | kNoScript},
  {Unwatch,     "unwatch",     0, 0,     NoKeys,  NoData,  unwatch, kNoScript},
  // Scripts
  {Eval,        "eval",        2, kMany, Counted, NoData,  eval, kNoScript | kSlow},
  {EvalSha,     "evalsha",     2, kMany, Counted, NoData,  eval, kNoScript | kSlow},
  {Script,      "script",      1, kMany, NoKeys,  NoData,  nullptr, kHasSubcommands | kNoScript | kSlow},
  // Connection
  {Ping,        "ping",        0, kMany, NoKeys,  NoData,  ping, 0, "PING"},
  {Echo,        "echo",        1, 1,     NoKeys,  NoData,  ping},
  {Quit,        "quit",        0, kMany, NoKeys,  NoData,  quit, kBeforeAuth | kNotQueued | kNoScript, "QUIT"},
  {Auth,        "auth",        1, kMany, NoKeys,  NoData,  auth, kBeforeAuth | kNoScript | kEndsInText, "AUTH <password>"},
  {Hello,       "hello",       0, kMany, NoKeys,  NoData,  hello, kBeforeAuth | kNoScript},
  {Client,      "client",      1, kMany, NoKeys,  NoData,  nullptr, kHasSubcommands | kNoScript | kSlow},
  {ReadOnly,    "readonly",    0, 0,     NoKeys,  NoData,  readonly},
  {Help,        "help",        0, 0,     NoKeys,  NoData,  help, kLineOnly, "HELP"},
  // Server
  {Info,        "info",        0, kMany, NoKeys,  NoData,  info, kSlow},
  {Config,      "config",      1, kMany, NoKeys,  NoData,  nullptr, kHasSubcommands | kNoScript},
  {CommandList, "command",     0, kMany, NoKeys,  NoData,  command_list, kHasSubcommands},
  {Time,        "time",        0, 0,     NoKeys,  NoData,  server_time},
  {Unknown,     "",            0, kMany, NoKeys,  NoData,  nullptr},
});

constexpr auto kSubcommands = std::to_array<Subcommand>({
  {Script,      "load",    1, 1,     script_load},
  {Script,      "exists",  1, kMany, script_exists},
  {Script,      "flush",   0, kMany, script_flush},
  {Client,      "id",      0, 0,     client_id},
  {Client,      "setname", 1, 1,     client_setname},
  {Client,      "getname", 0, 0,     client_getname},
  {Client,      "setinfo", 2, 2,     client_setinfo},
  {Client,      "list",    0, kMany, client_list},
  {Client,      "kill",    1, kMany, client_kill},
  {Config,      "get",     1, kMany, config_get},
  {CommandList, "count",   0, 0,     command_count},
});
// clang-format on

constexpr bool rows_follow_the_enum() {
  for (std::size_t row = 0; row < kTable.size(); ++row) {
    if (static_cast<std::size_t>(kTable[row].command) != row) return false;
  }
  return true;
}
static_assert(rows_follow_the_enum());

// The first and last four letters of a name of three or more, in lower case: all of a name of up to eight.
constexpr std::uint64_t fingerprint(std::string_view name) {
  const auto letter = [&](std::size_t at) { return std::uint64_t{static_cast<unsigned char>(name[at])}; };
  const auto four_from = [&](std::size_t at) {
    return letter(at) | letter(at + 1) << 8 | letter(at + 2) << 16 | letter(at + 3) << 24;
  };
  const std::uint64_t letters = name.size() == 3 ? letter(0) | letter(1) << 8 | letter(2) << 16
                                                 : four_from(0) | four_from(name.size() - 4) << 32;
  return letters | 0x2020202020202020;
}

constexpr std::uint8_t first_slot(std::uint64_t print) {
  return static_cast<std::uint8_t>(print * 0x9E3779B97F4A7C15 >> 56);
}

struct Named {
  std::uint64_t print = 0;
  std::uint32_t size = 0;
  Command command = Unknown;
};

// An open-addressed table from names to commands.
constexpr auto kByName = [] {
  std::array<Named, 256> slots{};
  for (const CommandSpec& spec : std::span(kTable).first(kTable.size() - 1)) {
    std::uint8_t slot = first_slot(fingerprint(spec.name));
    while (slots[slot].command != Unknown) ++slot;
    slots[slot] = {fingerprint(spec.name), static_cast<std::uint32_t>(spec.name.size()), spec.command};
  }
  return slots;
}();

}  // namespace

Command find_command(std::string_view name) {
  if (name.size() < 3) return Unknown;
  const std::uint64_t print = fingerprint(name);
  for (std::uint8_t slot = first_slot(print); kByName[slot].command != Unknown; ++slot) {
    const Named& named = kByName[slot];
    if (named.print != print || named.size != name.size()) continue;
    if (name.size() <= sizeof print || is_word(name, spec_of(named.command).name)) return named.command;
  }
  return Unknown;
}

const CommandSpec& spec_of(Command command) {
  return kTable[static_cast<std::size_t>(command)];
}

std::span<const CommandSpec> all_commands() {
  return std::span(kTable).first(kTable.size() - 1);
}

const Subcommand* find_subcommand(Command parent, std::string_view name) {
  const auto* found = std::find_if(kSubcommands.begin(), kSubcommands.end(), [&](const Subcommand& row) {
    return row.parent == parent && is_word(name, row.name);
  });
  return found == kSubcommands.end() ? nullptr : found;
}

std::span<const Subcommand> all_subcommands() {
  return kSubcommands;
}

}  // namespace miftah
