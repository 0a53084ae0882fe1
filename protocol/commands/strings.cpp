#include <algorithm>
#include <utility>

#include "protocol/commands/commands.hpp"
#include "protocol/commands/deadlines.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

// The options of SET and GETEX.
struct Options {
  enum class When { Always, Absent, Present, Equal };

  bool allow(Record old) const {
    switch (when) {
      case When::Absent: return !old;
      case When::Present: return static_cast<bool>(old);
      case When::Equal: return old && old.value() == expected;
      default: return true;
    }
  }

  When when = When::Always;
  std::string_view expected;
  bool get = false;
  std::string_view timing;  // the one option about the deadline, in lower case
  Millis deadline = kNever;
};

struct TimeOption {
  std::string_view name;
  TimeUnit unit;
};
constexpr std::array<TimeOption, 4> kTimeOptions{
    {{"ex", kSeconds}, {"px", kMillis}, {"exat", kUnixSeconds}, {"pxat", kUnixMillis}}};

// An option may be repeated, but not joined by a rival.
template <typename T>
bool choose(T& choice, T value) {
  const bool free = choice == T() || choice == value;
  choice = value;
  return free;
}

std::optional<Options> read_options(const Call& call, bool is_set) {
  using When = Options::When;
  const std::string_view untimed = is_set ? "keepttl" : "persist";
  Options options;
  std::size_t time_index = 0;
  TimeUnit unit{};
  for (std::size_t i = call.spec.min_args + 1; i < call.args.size(); ++i) {
    const std::string_view word = call.args[i];
    const bool has_value = i + 1 < call.args.size();
    const auto* timed = std::ranges::find_if(
        kTimeOptions, [&](const TimeOption& option) { return is_word(word, option.name); });
    bool valid = false;
    if (timed != kTimeOptions.end() && has_value) {
      valid = choose(options.timing, timed->name);
      unit = timed->unit;
      time_index = ++i;
    } else if (is_word(word, untimed)) {
      valid = choose(options.timing, untimed);
    } else if (is_set && (is_word(word, "nx") || is_word(word, "xx"))) {
      valid = choose(options.when, is_word(word, "nx") ? When::Absent : When::Present);
    } else if (is_set && is_word(word, "ifeq") && has_value) {
      valid = std::exchange(options.when, When::Equal) == When::Always;
      options.expected = call.args[++i];
    } else if (is_set && is_word(word, "get")) {
      valid = options.get = true;
    }
    if (!valid) {
      call.reply.error(kSyntaxError);
      return std::nullopt;
    }
  }
  if (time_index == 0) return options;
  const std::optional<Millis> deadline = positive_deadline(call, time_index, unit);
  if (!deadline) return std::nullopt;
  options.deadline = *deadline;
  return options;
}

inline void store_value(const Call& call, std::string_view value, Millis deadline) {
  if (deadline >= call.store().now()) return call.store().set(call.key, value, deadline);
  call.store().erase(call.key);
}

// For commands that then change the key, which they must not do if the reply was lost, or is an error.
[[nodiscard]] bool reply_with_old_value(const Call& call) {
  const Record old = call.read(call.key);
  if (call.is_wrong_type(old)) return false;
  call.reply.value(old);
  call.reply.output().require_whole();
  return true;
}

void erase_if(const Call& call, bool equal, std::string_view value) {
  const Record record = call.store().find(call.key);
  if (call.is_wrong_type(record)) return;
  call.reply.integer(record && (record.value() == value) == equal && call.store().erase(call.key) ? 1 : 0);
}

[[gnu::flatten]] void get(const Call& call) {
  const Record record = call.read(call.key);
  if (!call.is_wrong_type(record)) call.reply.value(record);
}

void set(const Call& call) {
  if (call.args.size() == 3) {
    call.store().set(call.key, call.args[2], kNever);
    return call.reply.ok();
  }
  std::optional<Options> options = read_options(call, true);
  if (!options) return;
  const bool keep_deadline = options->timing == "keepttl";
  if (options->when != Options::When::Always || keep_deadline) {
    const Record old = call.store().find(call.key);
    if (options->when == Options::When::Equal && call.is_wrong_type(old)) return;
    if (!options->allow(old)) return options->get ? get(call) : call.reply.null();
    if (keep_deadline && old) options->deadline = old.deadline();
  }
  if (!options->get) {
    call.reply.ok();
  } else if (!reply_with_old_value(call)) {
    return;
  }
  store_value(call, call.args[2], options->deadline);
}

void setnx(const Call& call) {
  if (call.store().find(call.key)) return call.reply.integer(0);
  call.store().set(call.key, call.args[2], kNever);
  call.reply.integer(1);
}

template <const TimeUnit& kUnit>
void setex(const Call& call) {
  const auto deadline = positive_deadline(call, 2, kUnit);
  if (!deadline) return;
  store_value(call, call.args[3], *deadline);
  call.reply.ok();
}

void getset(const Call& call) {
  if (reply_with_old_value(call)) call.store().set(call.key, call.args[2], kNever);
}

void getdel(const Call& call) {
  if (reply_with_old_value(call)) call.store().erase(call.key);
}

void getex(const Call& call) {
  const std::optional<Options> options = read_options(call, false);
  if (!options) return;
  const Record record = call.store().find(call.key);
  const bool changes = record && !options->timing.empty() && record.deadline() != options->deadline;
  if (reply_with_old_value(call) && changes) apply_deadline(call, options->deadline);
}

void mget(const Call& call) {
  call.reply.array(call.args.size() - 1);
  call.for_each_key([&](const Key& key, std::size_t /*index*/) {
    const Record record = call.read(key);
    call.reply.value(record && record.is_string() ? record : Record());
  });
}

void set_pairs(const Call& call) {
  call.for_each_key(
      [&](const Key& key, std::size_t index) { call.store().set(key, call.args[index + 1], kNever); });
}

void mset(const Call& call) {
  if (call.args.size() % 2 == 0) return call.wrong_arity();
  set_pairs(call);
  call.reply.ok();
}

void msetnx(const Call& call) {
  if (call.args.size() % 2 == 0) return call.wrong_arity();
  bool any = false;
  call.for_each_key([&](const Key& key, std::size_t /*index*/) { any = any || call.store().find(key); });
  if (!any) set_pairs(call);
  call.reply.integer(any ? 0 : 1);
}

void delifeq(const Call& call) {
  erase_if(call, true, call.args[2]);
}

void delex(const Call& call) {
  if (call.args.size() == 2) return call.reply.integer(call.store().erase(call.key) ? 1 : 0);
  if (call.args.size() != 4) return call.wrong_arity();
  const Record record = call.store().find(call.key);
  if (!record) return call.reply.integer(0);
  if (!record.is_string()) {
    return call.reply.error("ERR Key should be of string type if conditions are specified");
  }
  const bool equal = is_word(call.args[2], "ifeq");
  if (!equal && !is_word(call.args[2], "ifne")) {
    return call.reply.error("ERR Invalid condition. Use IFEQ or IFNE");
  }
  erase_if(call, equal, call.args[3]);
}

using enum Effect;
constexpr unsigned kSetsOnce = kNeedsNoUndo | kStoresValue;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"get",     1, 1,     kFirstKey,  Reads,   get, 0, "GET <key>"},
  {"set",     2, kMany, kFirstKey,  Adds,    set, kSetsOnce | kEndsInText, "SET <key> <value>"},
  {"setnx",   2, 2,     kFirstKey,  Adds,    setnx, kSetsOnce},
  {"setex",   3, 3,     kFirstKey,  Adds,    setex<kSeconds>, kSetsOnce | kEndsInText, "SETEX <key> <seconds> <value>"},
  {"psetex",  3, 3,     kFirstKey,  Adds,    setex<kMillis>, kSetsOnce},
  {"getset",  2, 2,     kFirstKey,  Adds,    getset, kSetsOnce},
  {"getdel",  1, 1,     kFirstKey,  Changes, getdel, kNeedsNoUndo},
  {"getex",   1, kMany, kFirstKey,  Changes, getex, kNeedsNoUndo},
  {"mget",    1, kMany, kAllKeys,   Reads,   mget},
  {"mset",    2, kMany, {1, -1, 2}, Adds,    mset},
  {"msetnx",  2, kMany, {1, -1, 2}, Adds,    msetnx},
  {"delifeq", 2, 2,     kFirstKey,  Changes, delifeq, kNeedsNoUndo},
  {"delex",   1, kMany, kFirstKey,  Changes, delex, kNeedsNoUndo},
});
// clang-format on

}  // namespace

constinit const CommandRows kStringRows = kRows;

}  // namespace miftah::commands
