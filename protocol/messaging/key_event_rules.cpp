// Which events each command causes, and in what order.

#include "protocol/commands/numbers.hpp"
#include "protocol/messaging/key_events.hpp"
#include "protocol/text.hpp"

namespace miftah {

// One key's share of a command's events.
struct KeyEvents::Telling {
  void say(std::string_view event) const { publisher.publish(rule.event_class, event, outcome.key); }
  void say(unsigned event_class, std::string_view event) const {
    publisher.publish(event_class, event, outcome.key);
  }
  void say_own() const { say(rule.event.empty() ? rule.command : rule.event); }
  void say_if_gone() const {
    if (outcome.gone) say(events::kGeneric, "del");
  }
  bool word_is(std::size_t index, std::string_view word) const { return is_word(call.args[index], word); }

  KeyEvents& publisher;
  const Call& call;
  const Rule& rule;
  const Outcome& outcome;
};

namespace {

using namespace events;
using Telling = KeyEvents::Telling;
using Kind = Change::Kind;

void edited(const Telling& t) {
  t.say_own();
  t.say_if_gone();
}

// A key that the command deletes is told of as `del` alone.
void replaced(const Telling& t) {
  t.outcome.gone ? t.say_if_gone() : t.say_own();
}

void timed(const Telling& t) {
  if (t.outcome.gone) return t.say(kExpired, "expired");
  t.say(kGeneric, t.outcome.deadline == kNever ? "persist" : "expire");
}

void set(const Telling& t) {
  if (t.outcome.gone) return timed(t);
  t.say("set");
  for (std::size_t i = t.call.spec.min_args + 1; i < t.call.args.size(); i += t.word_is(i, "ifeq") ? 2 : 1) {
    if (t.word_is(i, "keepttl")) return;
  }
  if (t.outcome.deadline != kNever) timed(t);
}

// The target counts as new even if it replaces a key.
void transfer(const Telling& t, std::string_view from_event) {
  if (t.outcome.gone) return;
  if (!t.outcome.created) t.say(kNewKey, "new");
  if (!from_event.empty()) t.publisher.publish(kGeneric, from_event, t.call.key);
  t.say_own();
}

void renamed(const Telling& t) {
  transfer(t, "rename_from");
}

void moved(const Telling& t) {
  transfer(t, "move_from");
}

void copied(const Telling& t) {
  transfer(t, {});
}

void move_element(const Telling& t, bool from_left, bool to_left) {
  if (t.outcome.has(Kind::Insert)) t.say(to_left ? "lpush" : "rpush");
  if (t.outcome.has(Kind::Erase)) t.say(from_left ? "lpop" : "rpop");
  t.say_if_gone();
}

void lmove(const Telling& t) {
  move_element(t, t.word_is(3, "left"), t.word_is(4, "left"));
}

void rpoplpush(const Telling& t) {
  move_element(t, false, true);
}

void multi_pop(const Telling& t) {
  const KeyLayout keys = t.call.spec.keys;
  const std::size_t end_at = announcer_index(keys, t.call.args) + counted_keys(keys, t.call.args) + 1;
  if (t.rule.event_class == kList) {
    t.say(t.word_is(end_at, "left") ? "lpop" : "rpop");
  } else {
    t.say(t.word_is(end_at, "min") ? "zpopmin" : "zpopmax");
  }
  t.say_if_gone();
}

void smove(const Telling& t) {
  t.say(t.outcome.has(Kind::Put) ? "sadd" : "srem");
  t.say_if_gone();
}

// The options end at the first score.
void zadd(const Telling& t) {
  std::size_t i = 2;
  while (!t.word_is(i, "incr") && !commands::parse_float(t.call.args[i]) && i + 1 < t.call.args.size()) ++i;
  t.say(t.word_is(i, "incr") && i + 2 < t.call.args.size() ? "zincr" : "zadd");
}

// An entry that is trimmed at once is never put.
void xadd(const Telling& t) {
  t.say_own();
  if (t.outcome.has(Kind::EraseFields) || !t.outcome.has_put_field) t.say("xtrim");
}

bool is_valid_ltrim(const Call& call) {
  if (!parse_integer(call.args[2]) || !parse_integer(call.args[3])) return false;
  const Record record = call.store().find(call.key);
  return record && record.type() == Type::List;
}

// clang-format off
constexpr auto kRules = std::to_array<KeyEvents::Rule>({
  {"del",              kGeneric,   {},            replaced},
  {"unlink",           kGeneric,   {},            replaced},
  {"getdel",           kGeneric,   {},            replaced},
  {"delifeq",          kGeneric,   {},            replaced},
  {"delex",            kGeneric,   {},            replaced},
  {"rename",           kGeneric,   "rename_to",   renamed},
  {"renamenx",         kGeneric,   "rename_to",   renamed},
  {"move",             kGeneric,   "move_to",     moved},
  {"copy",             kGeneric,   "copy_to",     copied},
  {"expire",           kGeneric,   {},            timed},
  {"pexpire",          kGeneric,   {},            timed},
  {"expireat",         kGeneric,   {},            timed},
  {"pexpireat",        kGeneric,   {},            timed},
  {"getex",            kGeneric,   {},            timed},
  {"persist",          kGeneric},

  {"set",              kString,    {},            set},
  {"setex",            kString,    {},            set},
  {"psetex",           kString,    {},            set},
  {"setnx",            kString,    "set"},
  {"getset",           kString,    "set"},
  {"mset",             kString,    "set"},
  {"msetnx",           kString,    "set"},
  {"append",           kString},
  {"setrange",         kString},
  {"incr",             kString,    "incrby"},
  {"decr",             kString,    "incrby"},
  {"incrby",           kString},
  {"decrby",           kString,    "incrby"},
  {"incrbyfloat",      kString},
  {"setbit",           kString},
  {"bitfield",         kString,    "setbit"},
  {"bitop",            kString,    "set",         replaced},

  {"hset",             kHash},
  {"hmset",            kHash,      "hset"},
  {"hsetnx",           kHash,      "hset"},
  {"hincrby",          kHash},
  {"hincrbyfloat",     kHash},
  {"hdel",             kHash},
  {"hgetdel",          kHash,      "hdel"},

  {"lpush",            kList},
  {"rpush",            kList},
  {"lpushx",           kList,      "lpush"},
  {"rpushx",           kList,      "rpush"},
  {"lset",             kList},
  {"linsert",          kList},
  {"lrem",             kList},
  {"ltrim",            kList,      {},            edited, is_valid_ltrim},
  {"lpop",             kList},
  {"rpop",             kList},
  {"blpop",            kList,      "lpop"},
  {"brpop",            kList,      "rpop"},
  {"lmpop",            kList,      {},            multi_pop},
  {"blmpop",           kList,      {},            multi_pop},
  {"lmove",            kList,      {},            lmove},
  {"blmove",           kList,      {},            lmove},
  {"rpoplpush",        kList,      {},            rpoplpush},
  {"brpoplpush",       kList,      {},            rpoplpush},

  {"sadd",             kSet},
  {"srem",             kSet},
  {"spop",             kSet},
  {"smove",            kSet,       {},            smove},
  {"sinterstore",      kSet,       {},            replaced},
  {"sunionstore",      kSet,       {},            replaced},
  {"sdiffstore",       kSet,       {},            replaced},

  {"zadd",             kSortedSet, {},            zadd},
  {"zincrby",          kSortedSet, "zincr"},
  {"zrem",             kSortedSet},
  {"zremrangebyrank",  kSortedSet},
  {"zremrangebyscore", kSortedSet},
  {"zremrangebylex",   kSortedSet},
  {"zpopmin",          kSortedSet},
  {"zpopmax",          kSortedSet},
  {"bzpopmin",         kSortedSet, "zpopmin"},
  {"bzpopmax",         kSortedSet, "zpopmax"},
  {"zmpop",            kSortedSet, {},            multi_pop},
  {"bzmpop",           kSortedSet, {},            multi_pop},
  {"zunionstore",      kSortedSet, {},            replaced},
  {"zinterstore",      kSortedSet, {},            replaced},
  {"zdiffstore",       kSortedSet, {},            replaced},
  {"zrangestore",      kSortedSet, {},            replaced},

  {"xadd",             kStream,    {},            xadd},
  {"xtrim",            kStream},
  {"xdel",             kStream},
});
// clang-format on

}  // namespace

std::span<const KeyEvents::Rule> KeyEvents::all_rules() {
  return kRules;
}

void KeyEvents::tell(const Call& call, const Rule& rule, const Outcome& outcome) {
  const Telling telling{*this, call, rule, outcome};
  if (outcome.created) telling.say(events::kNewKey, "new");
  (rule.tell != nullptr ? rule.tell : edited)(telling);
}

}  // namespace miftah
