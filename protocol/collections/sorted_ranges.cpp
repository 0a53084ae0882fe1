// The commands about a stretch of a sorted set. Bounds of every kind become ranks first.

#include "protocol/collections/multi_pop.hpp"
#include "protocol/collections/sorted_sets.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/commands/numbers.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

using Side = Collection::Side;
using enum Direction;

enum class By : std::uint8_t { Rank, Score, Member };

// One end of a range.
struct Bound {
  enum class At : std::uint8_t { Value, Start, End };

  // `including` is the side to stand on, unless the word leaves its value out.
  bool read(std::string_view word, By by, Side including) {
    if (by == By::Rank) {
      const std::optional<std::int64_t> number = parse_integer(word);
      index = number.value_or(0);
      return number.has_value();
    }
    const bool excludes = word.starts_with('(');
    side = excludes == (including == Side::Before) ? Side::After : Side::Before;
    if (by == By::Score) {
      word = word.substr(0, word.find('\0')).substr(excludes ? 1 : 0);  // Valkey reads a C string here
      const std::optional<double> number = word.empty() ? 0.0 : parse_double(word, OutOfRange::Rounded);
      score = number.value_or(0);
      return number.has_value();
    }
    if (word == "-" || word == "+") {
      at = word == "-" ? At::Start : At::End;
      return true;
    }
    if (!excludes && !word.starts_with('[')) return false;
    member = word.substr(1);
    return true;
  }

  // Ranges of members are defined only where all scores are equal, so any member's score will do.
  std::size_t rank_in(const Collection& set, By by) const {
    if (by == By::Score) return set.rank_of(score, side);
    if (at != At::Value) return at == At::Start ? 0 : set.size();
    return set.rank_of(set.at(0).score(), member, side);
  }

  std::int64_t index = 0;
  double score = 0;
  std::string_view member;
  Side side = Side::Before;
  At at = At::Value;
};

struct Query {
  // Those that follow the two bounds. Only ZRANGE and ZRANGESTORE choose their kind and direction.
  bool read_options(const Call& call, std::size_t first, bool chooses) {
    std::string_view error;
    for (std::size_t i = first; i < call.args.size() && error.empty(); ++i) {
      const std::string_view word = call.args[i];
      if (is_word(word, "withscores") && !call.spec.writes()) {
        scores = shown_scores(call.reply);
      } else if (is_word(word, "limit") && i + 2 < call.args.size()) {
        for (std::int64_t* const number : {&offset, &limit}) {
          const std::optional<std::int64_t> given = call.integer(++i);
          if (!given) return false;
          *number = *given;
        }
      } else if (chooses && direction == Ascending && is_word(word, "rev")) {
        direction = Descending;
      } else if (chooses && by == By::Rank && (is_word(word, "byscore") || is_word(word, "bylex"))) {
        by = is_word(word, "byscore") ? By::Score : By::Member;
      } else {
        error = kSyntaxError;
      }
    }
    if (error.empty() && by == By::Rank && limit != -1) {
      error = "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX";
    } else if (error.empty() && by == By::Member && scores != Scores::Hidden) {
      error = "ERR syntax error, WITHSCORES not supported in combination with BYLEX";
    }
    if (!error.empty()) call.reply.error(error);
    return error.empty();
  }

  bool read_bounds(const Call& call, std::size_t first) {
    std::string_view lower = call.args[first];
    std::string_view upper = call.args[first + 1];
    if (direction == Descending && by != By::Rank) std::swap(lower, upper);
    if (min.read(lower, by, Side::Before) && max.read(upper, by, Side::After)) return true;
    call.reply.error(by == By::Rank    ? kNotAnInteger
                     : by == By::Score ? "ERR min or max is not a float"
                                       : "ERR min or max not valid string range item");
    return false;
  }

  // The ranks count from the lowest member, whatever the direction.
  Range find(const Collection& set) const {
    const std::size_t size = set.size();
    if (by == By::Rank) {
      Range range = Range::between(min.index, max.index, size);
      if (direction == Descending) range.first = size - range.first - range.count;
      return range;
    }
    if (size == 0 || offset < 0) return {};
    const std::size_t begin = min.rank_in(set, by);
    const std::size_t end = max.rank_in(set, by);
    const auto skipped = static_cast<std::size_t>(offset);
    if (begin + skipped >= end) return {};
    const std::size_t count =
        std::min(end - begin - skipped, limit < 0 ? size : static_cast<std::size_t>(limit));
    return {direction == Ascending ? begin + skipped : end - skipped - count, count};
  }

  By by = By::Rank;
  Direction direction = Ascending;
  Scores scores = Scores::Hidden;
  std::int64_t offset = 0;
  std::int64_t limit = -1;
  Bound min = {};
  Bound max = {};
};

void write_range(Reply& reply, const Collection& set, Range range, Direction direction, Scores scores) {
  begin_members(reply, scores, range.count);
  const auto write = [&](Element element) { write_member(reply, scores, element); };
  if (direction == Ascending) return set.for_each(range.first, range.count, write);
  set.for_each_backwards(range.first + range.count - 1, range.count, write);
}

template <By kBy, Direction kDirection, bool kChooses = false>
void zrange(const Call& call) {
  Query query{kBy, kDirection};
  if (!query.read_options(call, 4, kChooses) || !query.read_bounds(call, 2)) return;
  const std::optional<Collection> set = open(call, call.key, Type::SortedSet);
  if (set) write_range(call.reply, *set, query.find(*set), query.direction, query.scores);
}

void zrangestore(const Call& call) {
  Query query;
  if (!query.read_options(call, 5, true) || !query.read_bounds(call, 3)) return;
  const std::optional<Collection> source = open(call, Key(call.db(), call.args[2]), Type::SortedSet, true);
  if (!source) return;
  const Range range = query.find(*source);
  Gathered members(call.store().memory());
  source->for_each(range.first, range.count, [&](Element element) { members.add(element); });
  store_result(call, call.key, Type::SortedSet, members);
}

// ZCOUNT and ZLEXCOUNT, and the ZREMRANGE commands, which also remove what they count.
template <By kBy>
void count_range(const Call& call) {
  Query query{kBy};
  if (!query.read_bounds(call, 2)) return;
  std::optional<Collection> set = open(call, call.key, Type::SortedSet);
  if (!set) return;
  const Range range = query.find(*set);
  if (call.spec.writes() && range.count > 0) set->erase(range.first, range.count);
  call.reply.integer(static_cast<std::int64_t>(range.count));
}

void pop(const Call& call, Collection& set, Direction direction, std::size_t count, Scores scores) {
  count = std::min(count, set.size());
  const Range range{direction == Ascending ? 0 : set.size() - count, count};
  write_range(call.reply, set, range, direction, scores);
  call.reply.output().require_whole();
  if (count > 0) set.erase(range.first, count);
}

template <Direction kDirection>
void zpop(const Call& call) {
  if (call.args.size() > 3) return call.reply.error(kSyntaxError);
  const bool counted = call.args.size() == 3;
  const std::optional<std::size_t> count = counted ? read_count(call, 2, 0, kNegativeCount) : 1;
  if (!count) return;
  std::optional<Collection> set = open(call, call.key, Type::SortedSet);
  if (set) pop(call, *set, kDirection, *count, counted ? shown_scores(call.reply) : Scores::Flat);
}

void zmpop(const Call& call) {
  const std::optional<MultiPop> asked = read_multi_pop(call, 1, "min", "max");
  if (!asked || pop_members(call, asked->keys, asked->from_back ? Descending : Ascending, asked->count))
    return;
  call.reply.null_array();
}

using enum By;
using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"zrange",           3, kMany, kFirstKey, Reads,   zrange<Rank, Ascending, true>, kSlow},
  {"zrevrange",        3, kMany, kFirstKey, Reads,   zrange<Rank, Descending>, kSlow},
  {"zrangebyscore",    3, kMany, kFirstKey, Reads,   zrange<Score, Ascending>, kSlow},
  {"zrevrangebyscore", 3, kMany, kFirstKey, Reads,   zrange<Score, Descending>, kSlow},
  {"zrangebylex",      3, kMany, kFirstKey, Reads,   zrange<Member, Ascending>, kSlow},
  {"zrevrangebylex",   3, kMany, kFirstKey, Reads,   zrange<Member, Descending>, kSlow},
  {"zrangestore",      4, kMany, kTwoKeys,  Adds,    zrangestore, kSlow},
  {"zcount",           3, 3,     kFirstKey, Reads,   count_range<Score>},
  {"zlexcount",        3, 3,     kFirstKey, Reads,   count_range<Member>},
  {"zremrangebyrank",  3, 3,     kFirstKey, Changes, count_range<Rank>, kNeedsNoUndo | kSlow},
  {"zremrangebyscore", 3, 3,     kFirstKey, Changes, count_range<Score>, kNeedsNoUndo | kSlow},
  {"zremrangebylex",   3, 3,     kFirstKey, Changes, count_range<Member>, kNeedsNoUndo | kSlow},
  {"zpopmin",          1, kMany, kFirstKey, Changes, zpop<Ascending>, kNeedsNoUndo | kSlow},
  {"zpopmax",          1, kMany, kFirstKey, Changes, zpop<Descending>, kNeedsNoUndo | kSlow},
  {"zmpop",            3, kMany, {.count_at = 1}, Changes, zmpop, kNeedsNoUndo | kSlow},
});
// clang-format on

}  // namespace

bool pop_members(const Call& call, Args keys, Direction direction, std::size_t count) {
  return pop_from_first(call, keys, Type::SortedSet,
                        [&](Collection& set) { pop(call, set, direction, count, Scores::Paired); });
}

constinit const CommandRows kSortedRangeRows = kRows;

}  // namespace miftah::commands
