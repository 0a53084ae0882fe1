#include "protocol/collections/algebra.hpp"
#include "protocol/collections/multi_pop.hpp"
#include "protocol/collections/sampling.hpp"
#include "protocol/commands/commands.hpp"

namespace miftah::commands {
namespace {

void sadd(const Call& call, Collection& set) {
  if (call.args.size() > 3) call.attempt.make_undoable(call);
  std::int64_t added = 0;
  for (const std::string_view member : call.args.subspan(2)) added += set.put({member}) ? 1 : 0;
  call.reply.integer(added);
}

void smismember(const Call& call, Collection& set) {
  call.reply.array(call.args.size() - 2);
  for (const std::string_view member : call.args.subspan(2)) call.reply.integer(set.find(member) ? 1 : 0);
}

[[gnu::flatten]] void smembers(const Call& call, Collection& set) {
  const std::size_t size = set.size();
  call.reply.set(size);
  set.for_each(0, size, [&](Element element) { call.reply.text(element.field); });
}

void smove(const Call& call, Collection& source) {
  if (!source.exists()) return call.reply.integer(0);
  std::optional<Collection> target = open(call, Key(call.db(), call.args[2]), Type::Set);
  if (!target) return;
  const std::string_view member = call.args[3];
  if (call.args[1] == call.args[2]) return call.reply.integer(source.find(member) ? 1 : 0);
  if (!source.remove(member)) return call.reply.integer(0);
  target->put({member});
  call.reply.integer(1);
}

// Replies with members, but no header, and removes them.
void take_at_random(const Call& call, Collection& set, std::size_t count) {
  const bool takes_all = count == set.size();
  Gathered taken(call.store().memory());
  for_each_sampled(call, set, count, [&](Element element) {
    call.reply.text(element.field);
    if (!takes_all) taken.add(element);
  });
  call.reply.output().require_whole();
  if (takes_all) call.store().erase(set.key());
  taken.for_each([&](Element element) { set.remove(element.field); });
}

void spop(const Call& call) {
  if (call.args.size() > 3) return call.reply.error(kSyntaxError);
  const bool counted = call.args.size() == 3;
  const std::optional<std::size_t> wanted = counted ? read_count(call, 2, 0, kNegativeCount) : 1;
  if (!wanted) return;
  std::optional<Collection> set = open(call, call.key, Type::Set);
  if (!set) return;
  const std::size_t count = std::min(*wanted, set->size());
  if (!counted && count == 0) return call.reply.null();
  if (counted) call.reply.set(count);
  if (count > 0) take_at_random(call, *set, count);
}

using enum SetOperation;

// Replies with an error if a key holds another type.
bool open_all(const Call& call, Args names, Operands& sets) {
  sets.reserve(names.size());
  return std::ranges::all_of(names, [&](std::string_view name) {
    const std::optional<Collection> set = open(call, Key(call.db(), name), Type::Set, true);
    if (set) sets.add(*set);
    return set.has_value();
  });
}

template <SetOperation kOperation, typename Visit>
void for_each_combined(Operands& sets, Visit visit) {
  const auto unscored = [&](std::string_view member, double /*score*/) { visit(member); };
  if constexpr (kOperation == Union) {
    sets.unite(unscored, [](std::size_t /*place*/, double /*score*/) {});
  } else {
    sets.filter(kOperation, Aggregate::Sum, unscored);
  }
}

template <SetOperation kOperation>
void reply_combined(const Call& call) {
  Operands sets(call.store().memory());
  if (!open_all(call, call.args.subspan(1), sets)) return;
  const Output::Mark start = call.reply.output().mark();
  std::size_t count = 0;
  for_each_combined<kOperation>(sets, [&](std::string_view member) {
    call.reply.text(member);
    ++count;
  });
  call.reply.set_at(start, count);
}

template <SetOperation kOperation>
void store_combined(const Call& call) {
  Operands sets(call.store().memory());
  if (!open_all(call, call.args.subspan(2), sets)) return;
  Gathered result(call.store().memory());
  for_each_combined<kOperation>(sets, [&](std::string_view member) { result.add({member}); });
  store_result(call, call.key, Type::Set, result);
}

void sintercard(const Call& call) {
  const std::optional<std::size_t> keys = read_key_count(call, 1);
  if (!keys) return;
  if (*keys > call.args.size() - 2) {
    return call.reply.error("ERR Number of keys can't be greater than number of args");
  }
  std::size_t limit = SIZE_MAX;
  for (std::size_t i = 2 + *keys; i < call.args.size(); i += 2) {
    if (!is_word(call.args[i], "limit") || i + 1 == call.args.size()) return call.reply.error(kSyntaxError);
    const std::optional<std::size_t> given = read_limit(call, i + 1);
    if (!given) return;
    limit = *given;
  }
  Operands sets(call.store().memory());
  if (!open_all(call, call.args.subspan(2, *keys), sets)) return;
  call.reply.integer(static_cast<std::int64_t>(sets.count_common(limit)));
}

using enum Effect;
constexpr Type kSet = Type::Set;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"sismember",   2, 2,     kFirstKey,       Reads,   with<kSet, reply_with_presence>},
  {"smismember",  2, kMany, kFirstKey,       Reads,   with<kSet, smismember>},
  {"scard",       1, 1,     kFirstKey,       Reads,   with<kSet, reply_with_size>},
  {"smembers",    1, 1,     kFirstKey,       Reads,   with<kSet, smembers>},
  {"sscan",       2, kMany, kFirstKey,       Reads,   scan_elements<kSet>, kSlow},
  {"srandmember", 1, kMany, kFirstKey,       Reads,   random_elements<kSet>},
  {"sadd",        2, kMany, kFirstKey,       Adds,    with<kSet, sadd>, kNeedsNoUndo},
  {"smove",       3, 3,     kTwoKeys,        Adds,    with<kSet, smove>},
  {"srem",        2, kMany, kFirstKey,       Changes, with<kSet, remove_fields>, kNeedsNoUndo},
  {"spop",        1, kMany, kFirstKey,       Changes, spop, kNeedsNoUndo},
  {"sinter",      1, kMany, kAllKeys,        Reads,   reply_combined<Intersection>, kSlow},
  {"sunion",      1, kMany, kAllKeys,        Reads,   reply_combined<Union>, kSlow},
  {"sdiff",       1, kMany, kAllKeys,        Reads,   reply_combined<Difference>, kSlow},
  {"sintercard",  2, kMany, {.count_at = 1}, Reads,   sintercard, kSlow},
  {"sinterstore", 2, kMany, kAllKeys,        Adds,    store_combined<Intersection>, kSlow},
  {"sunionstore", 2, kMany, kAllKeys,        Adds,    store_combined<Union>, kSlow},
  {"sdiffstore",  2, kMany, kAllKeys,        Adds,    store_combined<Difference>, kSlow},
});
// clang-format on

}  // namespace

constinit const CommandRows kSetRows = kRows;

}  // namespace miftah::commands
