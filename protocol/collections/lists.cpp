#include "protocol/collections/lists.hpp"

#include "protocol/commands/commands.hpp"

namespace miftah::commands {
namespace {

// Visits `count` elements, going inwards from an end, once `skipped` have been passed.
template <typename Visit>
void walk_from(End end, const Collection& list, std::size_t skipped, std::size_t count, Visit visit) {
  if (end == End::Left) return list.for_each(skipped, count, visit);
  list.for_each_backwards(list.size() - 1 - skipped, count, visit);
}

void erase_from(End end, Collection& list, std::size_t skipped, std::size_t count) {
  if (count > 0) list.erase(end == End::Left ? skipped : list.size() - skipped - count, count);
}

// A negative index counts from the end.
std::optional<std::size_t> rank_at(std::int64_t index, std::size_t size) {
  const std::size_t rank = static_cast<std::size_t>(index) + (index < 0 ? size : 0);
  return rank < size ? std::optional(rank) : std::nullopt;
}

template <End kEnd, bool kOnlyIfPresent>
void push(const Call& call, Collection& list) {
  std::size_t size = list.size();
  if (kOnlyIfPresent && size == 0) return call.reply.integer(0);
  if (call.args.size() > 3) call.attempt.make_undoable(call);
  for (const std::string_view text : call.args.subspan(2)) {
    list.insert(kEnd == End::Left ? 0 : size, text);
    ++size;
  }
  call.reply.integer(static_cast<std::int64_t>(size));
}

template <End kEnd>
void pop(const Call& call) {
  if (call.args.size() > 3) return call.wrong_arity();
  const bool counted = call.args.size() == 3;
  const std::optional<std::size_t> wanted = counted ? read_count(call, 2, 0, kNegativeCount) : 1;
  if (!wanted) return;
  std::optional<Collection> list = open(call, call.key, Type::List);
  if (!list) return;
  if (!list->exists()) return counted ? call.reply.null_array() : call.reply.null();
  const std::size_t count = std::min(*wanted, list->size());
  if (counted) call.reply.array(count);
  pop_elements(call, *list, kEnd, count);
}

void lmpop(const Call& call) {
  const std::optional<MultiPop> pop = read_multi_pop(call, 1, "left", "right");
  if (pop && !pop_from_first_list(call, *pop)) call.reply.null_array();
}

void lmove(const Call& call) {
  const std::optional<End> from = read_end(call, 3);
  if (!from) return;
  const std::optional<End> to = read_end(call, 4);
  if (to && !move_element(call, *from, *to)) call.reply.null();
}

void rpoplpush(const Call& call) {
  if (!move_element(call, End::Right, End::Left)) call.reply.null();
}

void lindex(const Call& call, Collection& list) {
  if (!list.exists()) return call.reply.null();
  const std::optional<std::int64_t> index = call.integer(2);
  if (!index) return;
  const std::optional<std::size_t> rank = rank_at(*index, list.size());
  rank ? call.reply.text(list.at(*rank).field) : call.reply.null();
}

void lset(const Call& call, Collection& list) {
  if (!list.exists()) return call.reply.error(kNoSuchKey);
  const std::optional<std::int64_t> index = call.integer(2);
  if (!index) return;
  const std::optional<std::size_t> rank = rank_at(*index, list.size());
  if (!rank) return call.reply.error("ERR index out of range");
  list.replace(*rank, call.args[3]);
  call.reply.ok();
}

// A row's handler, for one whose arguments are a key, a start and a stop.
template <void (*kHandler)(const Call&, Collection&, Range)>
void with_range(const Call& call) {
  const std::optional<std::int64_t> start = call.integer(2);
  if (!start) return;
  const std::optional<std::int64_t> stop = call.integer(3);
  if (!stop) return;
  std::optional<Collection> list = open(call, call.key, Type::List);
  if (list) kHandler(call, *list, Range::between(*start, *stop, list->size()));
}

[[gnu::flatten]] void lrange(const Call& call, Collection& list, Range range) {
  call.reply.array(range.count);
  list.for_each(range.first, range.count, [&](Element element) { call.reply.text(element.field); });
}

void ltrim(const Call& call, Collection& list, Range kept) {
  erase_from(End::Right, list, 0, list.size() - kept.first - kept.count);
  erase_from(End::Left, list, 0, kept.first);
  call.reply.ok();
}

void linsert(const Call& call) {
  const bool after = is_word(call.args[2], "after");
  if (!after && !is_word(call.args[2], "before")) return call.reply.error(kSyntaxError);
  std::optional<Collection> list = open(call, call.key, Type::List);
  if (!list) return;
  const std::size_t size = list->size();
  std::size_t rank = 0;
  list->for_each([&](Element element) {
    if (element.field == call.args[3]) return false;
    ++rank;
    return true;
  });
  if (rank == size) return call.reply.integer(size == 0 ? 0 : -1);
  list->insert(after ? rank + 1 : rank, call.args[4]);
  call.reply.integer(static_cast<std::int64_t>(size + 1));
}

// Erases each stretch of matches as it is found, and so needs no memory.
void lrem(const Call& call) {
  const std::optional<std::int64_t> count = read_signed_count(call, 2);
  if (!count) return;
  std::optional<Collection> list = open(call, call.key, Type::List);
  if (!list) return;
  const End end = *count < 0 ? End::Right : End::Left;
  const std::size_t most = *count == 0 ? SIZE_MAX : std::abs(*count);
  std::size_t removed = 0;
  for (std::size_t kept = 0; removed < most && kept < list->size();) {
    std::size_t stretch = 0;
    walk_from(end, *list, kept, list->size() - kept, [&](Element element) {
      if (element.field == call.args[3]) return removed + ++stretch < most;
      if (stretch == 0) ++kept;
      return stretch == 0;
    });
    erase_from(end, *list, kept, stretch);
    removed += stretch;
  }
  call.reply.integer(static_cast<std::int64_t>(removed));
}

// The options of LPOS.
struct Positions {
  std::int64_t rank = 1;  // of the first match to give
  std::optional<std::size_t> count;
  std::size_t most_compared = 0;  // for this and the count, 0 means all
};

std::optional<Positions> read_positions(const Call& call) {
  const auto refuse = [&](std::string_view error) {
    call.reply.error(error);
    return std::nullopt;
  };
  Positions wanted;
  for (std::size_t i = 3; i < call.args.size(); i += 2) {
    const std::string_view option = i + 1 < call.args.size() ? call.args[i] : "";
    if (is_word(option, "rank")) {
      const std::optional<std::int64_t> rank = read_signed_count(call, i + 1);
      if (!rank) return std::nullopt;
      if (*rank == 0) {
        return refuse(
            "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use "
            "negative to start from the end of the list");
      }
      wanted.rank = *rank;
    } else if (is_word(option, "count")) {
      wanted.count = read_count(call, i + 1, 0, "ERR COUNT can't be negative");
      if (!wanted.count) return std::nullopt;
    } else if (is_word(option, "maxlen")) {
      const std::optional<std::size_t> most = read_count(call, i + 1, 0, "ERR MAXLEN can't be negative");
      if (!most) return std::nullopt;
      wanted.most_compared = *most;
    } else {
      return refuse(kSyntaxError);
    }
  }
  return wanted;
}

void lpos(const Call& call) {
  const std::optional<Positions> wanted = read_positions(call);
  if (!wanted) return;
  const std::optional<Collection> list = open(call, call.key, Type::List);
  if (!list) return;
  const End end = wanted->rank < 0 ? End::Right : End::Left;
  const std::size_t size = list->size();
  const std::size_t compared = wanted->most_compared == 0 ? size : std::min(size, wanted->most_compared);
  const Output::Mark start = call.reply.output().mark();
  std::int64_t matches = 0;
  std::size_t passed = 0;
  std::size_t given = 0;
  walk_from(end, *list, 0, compared, [&](Element element) {
    ++passed;
    if (element.field != call.args[2] || ++matches < std::abs(wanted->rank)) return true;
    call.reply.integer(static_cast<std::int64_t>(end == End::Left ? passed - 1 : size - passed));
    return ++given != wanted->count.value_or(1);
  });
  if (wanted->count) return call.reply.array_at(start, given);
  if (given == 0) call.reply.null();
}

using enum Effect;
using enum End;
constexpr Type kList = Type::List;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"llen",      1, 1,     kFirstKey,       Reads,   with<kList, reply_with_size>},
  {"lindex",    2, 2,     kFirstKey,       Reads,   with<kList, lindex>},
  {"lrange",    3, 3,     kFirstKey,       Reads,   with_range<lrange>},
  {"lpos",      2, kMany, kFirstKey,       Reads,   lpos, kSlow},
  {"lpush",     2, kMany, kFirstKey,       Adds,    with<kList, push<Left, false>>, kNeedsNoUndo},
  {"rpush",     2, kMany, kFirstKey,       Adds,    with<kList, push<Right, false>>, kNeedsNoUndo},
  {"lpushx",    2, kMany, kFirstKey,       Adds,    with<kList, push<Left, true>>, kNeedsNoUndo},
  {"rpushx",    2, kMany, kFirstKey,       Adds,    with<kList, push<Right, true>>, kNeedsNoUndo},
  {"lset",      3, 3,     kFirstKey,       Adds,    with<kList, lset>, kNeedsNoUndo},
  {"linsert",   4, 4,     kFirstKey,       Adds,    linsert, kNeedsNoUndo | kSlow},
  {"lmove",     4, 4,     kTwoKeys,        Adds,    lmove},
  {"rpoplpush", 2, 2,     kTwoKeys,        Adds,    rpoplpush},
  {"lpop",      1, kMany, kFirstKey,       Changes, pop<Left>, kNeedsNoUndo},
  {"rpop",      1, kMany, kFirstKey,       Changes, pop<Right>, kNeedsNoUndo},
  {"lmpop",     3, kMany, {.count_at = 1}, Changes, lmpop, kNeedsNoUndo},
  {"lrem",      3, 3,     kFirstKey,       Changes, lrem, kNeedsNoUndo | kSlow},
  {"ltrim",     3, 3,     kFirstKey,       Changes, with_range<ltrim>, kNeedsNoUndo | kSlow},
});
// clang-format on

}  // namespace

constinit const CommandRows kListRows = kRows;

std::optional<End> read_end(const Call& call, std::size_t index) {
  if (is_word(call.args[index], "left")) return End::Left;
  if (is_word(call.args[index], "right")) return End::Right;
  call.reply.error(kSyntaxError);
  return std::nullopt;
}

void pop_elements(const Call& call, Collection& list, End end, std::size_t count) {
  walk_from(end, list, 0, count, [&](Element element) { call.reply.text(element.field); });
  call.reply.output().require_whole();
  erase_from(end, list, 0, count);
}

bool pop_from_first_list(const Call& call, const MultiPop& pop) {
  return pop_from_first(call, pop.keys, Type::List, [&](Collection& list) {
    const std::size_t count = std::min(pop.count, list.size());
    call.reply.array(count);
    pop_elements(call, list, pop.from_back ? End::Right : End::Left, count);
  });
}

bool move_element(const Call& call, End from, End to) {
  std::optional<Collection> source = open(call, call.key, Type::List);
  if (!source) return true;
  if (!source->exists()) return false;
  std::optional<Collection> target = open(call, Key(call.db(), call.args[2]), Type::List);
  if (!target) return true;
  Scratch<kKiB> scratch(call.store().memory());
  const std::pmr::string text(source->at(from == End::Left ? 0 : source->size() - 1).field, &scratch);
  // In this order a list that moves onto itself is never empty, and so keeps its deadline.
  target->insert(to == End::Left ? 0 : target->size(), text);
  erase_from(from, *source, 0, 1);
  call.reply.text(text);
  return true;
}

}  // namespace miftah::commands
