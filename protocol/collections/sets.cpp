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

// The sets that a command combines. No member dies while they are read, since all were looked up before.
class Operands {
 public:
  enum class Operation { Intersection, Union, Difference };

  explicit Operands(Memory& memory) : memory_(memory), scratch_(memory), sets_(&scratch_) {}

  // Replies with an error if a key holds another type.
  bool open_all(const Call& call, Args names) {
    sets_.reserve(names.size());
    return std::ranges::all_of(names, [&](std::string_view name) {
      const std::optional<Collection> set = open(call, Key(call.db(), name), Type::Set);
      if (set) sets_.push_back(*set);
      return set.has_value();
    });
  }

  // Visits each member of the result once. Only an intersection stops when visit(element) returns false.
  template <Operation kOperation, typename Visit>
  void combine(Visit visit) {
    if constexpr (kOperation == Operation::Intersection) intersect(visit);
    if constexpr (kOperation == Operation::Union) unite(visit);
    if constexpr (kOperation == Operation::Difference) subtract(visit);
  }

 private:
  static auto holds(Element element) {
    return [element](const Collection& set) { return set.find(element.field).has_value(); };
  }
  std::span<const Collection> others() const { return std::span(sets_).subspan(1); }

  template <typename Visit>
  void intersect(Visit visit) {
    std::ranges::sort(sets_, {}, &Collection::size);
    sets_[0].for_each(
        [&](Element element) { return !std::ranges::all_of(others(), holds(element)) || visit(element); });
  }

  template <typename Visit>
  void unite(Visit visit) const {
    FlatSet<std::string_view> seen(memory_, std::ranges::max(sets_, {}, &Collection::size).size());
    for (const Collection& set : sets_) for_each_unseen(set, seen, visit);
  }

  // Asks the others about each member of the first, unless it is much quicker to read them all once.
  template <typename Visit>
  void subtract(Visit visit) const {
    const Collection& first = sets_[0];
    std::size_t members = first.size();
    for (const Collection& set : others()) members += set.size();
    if (first.size() * others().size() <= 2 * members) {
      return first.for_each([&](Element element) {
        if (std::ranges::none_of(others(), holds(element))) visit(element);
      });
    }
    FlatSet<std::string_view> seen(memory_, first.size());
    for (const Collection& set : others()) for_each_unseen(set, seen, [](Element /*element*/) {});
    for_each_unseen(first, seen, visit);
  }

  template <typename Visit>
  static void for_each_unseen(const Collection& set, FlatSet<std::string_view>& seen, Visit visit) {
    set.for_each([&](Element element) {
      if (seen.insert(element.field, hash_key(element.field))) visit(element);
    });
  }

  Memory& memory_;
  Scratch<kKiB> scratch_;
  std::pmr::vector<Collection> sets_;
};
using enum Operands::Operation;

template <Operands::Operation kOperation>
void reply_combined(const Call& call) {
  Operands sets(call.store().memory());
  if (!sets.open_all(call, call.args.subspan(1))) return;
  const Output::Mark start = call.reply.output().mark();
  std::size_t count = 0;
  sets.combine<kOperation>([&](Element element) {
    call.reply.text(element.field);
    ++count;
    return true;
  });
  call.reply.set_at(start, count);
}

template <Operands::Operation kOperation>
void store_combined(const Call& call) {
  Operands sets(call.store().memory());
  if (!sets.open_all(call, call.args.subspan(2))) return;
  Gathered result(call.store().memory());
  sets.combine<kOperation>([&](Element element) {
    result.add(element);
    return true;
  });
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
  if (!sets.open_all(call, call.args.subspan(2, *keys))) return;
  std::size_t count = 0;
  sets.combine<Intersection>([&](Element /*element*/) { return ++count < limit; });
  call.reply.integer(static_cast<std::int64_t>(count));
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
