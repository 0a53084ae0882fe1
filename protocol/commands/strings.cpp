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

std::optional<Options> read_options(const Call& call) {
  using When = Options::When;
  const bool is_set = call.spec.command == Command::Set;
  const std::string_view untimed = is_set ? "keepttl" : "persist";
  Options options;
  std::size_t time_index = 0;
  TimeUnit unit{};
  for (std::size_t i = call.spec.min_args + 1; i < call.args.size(); ++i) {
    const std::string_view word = call.args[i];
    const bool has_value = i + 1 < call.args.size();
    const auto* timed = std::find_if(kTimeOptions.begin(), kTimeOptions.end(),
                                     [&](const TimeOption& option) { return is_word(word, option.name); });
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

// Returns false if it has replied with an error. With the GET option it replies with the old value.
inline bool store_value(const Call& call, std::string_view value, Millis deadline, bool get = false) {
  const bool overdue = deadline < call.store().now();
  const Record old = get ? call.store().find(call.key) : Record();
  if (!overdue && !call.admit(value.size(), deadline, old ? old.value().size() : 0)) return false;
  if (get) call.reply.value(call.read(call.key));
  if (overdue) {
    call.store().erase(call.key);
  } else {
    call.store().set(call.key, value, deadline);
  }
  return true;
}

void erase_if(const Call& call, bool equal, std::string_view value) {
  const Record record = call.store().find(call.key);
  call.reply.integer(record && (record.value() == value) == equal && call.store().erase(call.key) ? 1 : 0);
}

}  // namespace

[[gnu::flatten]] void get(const Call& call) {
  call.reply.value(call.read(call.key));
}

void set(const Call& call) {
  if (call.args.size() == 3) {
    if (store_value(call, call.args[2], kNever)) call.reply.ok();
    return;
  }
  std::optional<Options> options = read_options(call);
  if (!options) return;
  const bool keep_deadline = options->timing == "keepttl";
  if (options->when != Options::When::Always || keep_deadline) {
    const Record old = call.store().find(call.key);
    if (!options->allow(old)) return call.reply.value(options->get ? call.read(call.key) : Record());
    if (keep_deadline && old) options->deadline = old.deadline();
  }
  if (store_value(call, call.args[2], options->deadline, options->get) && !options->get) call.reply.ok();
}

void setnx(const Call& call) {
  if (call.store().find(call.key)) return call.reply.integer(0);
  if (store_value(call, call.args[2], kNever)) call.reply.integer(1);
}

void setex(const Call& call) {
  const auto deadline = positive_deadline(call, 2, call.spec.command == Command::SetEx ? kSeconds : kMillis);
  if (deadline && store_value(call, call.args[3], *deadline)) call.reply.ok();
}

void getset(const Call& call) {
  store_value(call, call.args[2], kNever, true);
}

void getdel(const Call& call) {
  get(call);
  call.store().erase(call.key);
}

void getex(const Call& call) {
  const std::optional<Options> options = read_options(call);
  if (!options) return;
  const Record record = call.store().find(call.key);
  const bool changes = record && !options->timing.empty() && record.deadline() != options->deadline;
  if (changes && !admit_deadline(call, record, options->deadline)) return;
  get(call);
  if (changes) apply_deadline(call, options->deadline);
}

void mget(const Call& call) {
  call.reply.array(call.args.size() - 1);
  call.for_each_key(1, [&](const Key& key, std::size_t /*index*/) { call.reply.value(call.read(key)); });
}

Demand demand_of_pairs(const Store& store, Db db, Args args) {
  Demand demand;
  for (std::size_t i = 1; i + 1 < args.size(); i += 2) {
    demand += store.demand(Key(db, args[i]), args[i + 1].size(), kNever);
  }
  return demand;
}

void mset(const Call& call) {
  if (call.args.size() % 2 == 0) return call.wrong_arity();
  const bool only_if_absent = call.spec.command == Command::MSetNx;
  if (only_if_absent) {
    bool any = false;
    call.for_each_key(2, [&](const Key& key, std::size_t /*index*/) { any = any || call.store().find(key); });
    if (any) return call.reply.integer(0);
  }
  Demand at_most;
  for (std::size_t i = 1; i < call.args.size(); i += 2) {
    at_most += Store::worst_case(call.args[i].size(), call.args[i + 1].size());
  }
  if (!call.store().has_room(at_most, call.client.db)) {
    // Eviction could take the very keys whose room the exact demand counts on.
    if (!call.admit(call.store().evicts() ? at_most
                                          : demand_of_pairs(call.store(), call.client.db, call.args)))
      return;
  }

  call.for_each_key(
      2, [&](const Key& key, std::size_t index) { call.store().set(key, call.args[index + 1], kNever); });
  if (only_if_absent) return call.reply.integer(1);
  call.reply.ok();
}

void delifeq(const Call& call) {
  erase_if(call, true, call.args[2]);
}

void delex(const Call& call) {
  if (call.args.size() == 2) return call.reply.integer(call.store().erase(call.key) ? 1 : 0);
  if (call.args.size() != 4) return call.wrong_arity();
  if (!call.store().find(call.key)) return call.reply.integer(0);
  const bool equal = is_word(call.args[2], "ifeq");
  if (!equal && !is_word(call.args[2], "ifne")) {
    return call.reply.error("ERR Invalid condition. Use IFEQ or IFNE");
  }
  erase_if(call, equal, call.args[3]);
}

}  // namespace miftah::commands
