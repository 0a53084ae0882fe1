// The commands about single members of a sorted set.

#include "protocol/collections/sorted_sets.hpp"

#include "protocol/collections/sampling.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/commands/numbers.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

struct AddOptions {
  // False if the word is no option.
  bool take(std::string_view word) {
    bool* const option = is_word(word, "nx")     ? &only_new
                         : is_word(word, "xx")   ? &only_old
                         : is_word(word, "gt")   ? &only_greater
                         : is_word(word, "lt")   ? &only_less
                         : is_word(word, "ch")   ? &counts_changes
                         : is_word(word, "incr") ? &increments
                                                 : nullptr;
    if (option != nullptr) *option = true;
    return option != nullptr;
  }

  // Empty if they suit each other and the words that follow them.
  std::string_view error(std::size_t words) const {
    if (words == 0 || words % 2 != 0) return kSyntaxError;
    if (only_new && only_old) return "ERR XX and NX options at the same time are not compatible";
    if ((only_new && (only_greater || only_less)) || (only_greater && only_less)) {
      return "ERR GT, LT, and/or NX options at the same time are not compatible";
    }
    return increments && words > 2 ? "ERR INCR option supports a single increment-element pair" : "";
  }

  bool allow(std::optional<double> old, double score) const {
    if (!old) return !only_old;
    return !only_new && !(only_greater && score <= *old) && !(only_less && score >= *old);
  }

  bool only_new = false;
  bool only_old = false;
  bool only_greater = false;
  bool only_less = false;
  bool counts_changes = false;
  bool increments = false;
};

std::optional<double> score_of(const Collection& set, std::string_view member) {
  const std::optional<Element> element = set.find(member);
  return element ? std::optional(element->score()) : std::nullopt;
}

bool put_member(Collection& set, std::string_view member, double score) {
  return set.put({member, pack_score(score).view()});
}

// Whether the member counts in ZADD's reply.
bool add_member_if(const AddOptions& options, Collection& set, std::string_view member, double score) {
  const std::optional<double> old = score_of(set, member);
  if (!options.allow(old, score) || old == score) return false;
  return put_member(set, member, score) || options.counts_changes;
}

void increment(const Call& call, const AddOptions& options, Collection& set, double step) {
  const std::optional<double> old = score_of(set, call.args.back());
  const double score = old ? *old + step : step;
  if (!options.allow(old, score)) return call.reply.null();
  if (std::isnan(score)) return call.reply.error("ERR resulting score is not a number (NaN)");
  if (old != score) put_member(set, call.args.back(), score);
  call.reply.number(score);
}

template <bool kIncrements>
void zadd(const Call& call) {
  AddOptions options{.increments = kIncrements};
  Args pairs = call.args.subspan(2);
  while (!pairs.empty() && options.take(pairs.front())) pairs = pairs.subspan(1);
  if (const auto error = options.error(pairs.size()); !error.empty()) return call.reply.error(error);
  double first_score = 0;
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    const std::optional<double> score = parse_double(pairs[i]);
    if (!score) return call.reply.error(kNotAFloat);
    if (i == 0) first_score = *score;
  }

  if (pairs.size() > 2) call.attempt.make_undoable(call);
  std::optional<Collection> set = open(call, call.key, Type::SortedSet);
  if (!set) return;
  if (options.increments) return increment(call, options, *set, first_score);
  const bool has_options = pairs.size() + 2 < call.args.size();
  std::int64_t count = 0;
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    const double score = i == 0 ? first_score : parse_double(pairs[i]).value_or(0);
    const std::string_view member = pairs[i + 1];
    if (has_options ? add_member_if(options, *set, member, score) : put_member(*set, member, score)) ++count;
  }
  call.reply.integer(count);
}

void reply_with_score(const Call& call, const Collection& set, std::string_view member) {
  const std::optional<double> score = score_of(set, member);
  score ? call.reply.number(*score) : call.reply.null();
}

void zscore(const Call& call, Collection& set) {
  reply_with_score(call, set, call.args[2]);
}

void zmscore(const Call& call, Collection& set) {
  call.reply.array(call.args.size() - 2);
  for (const std::string_view member : call.args.subspan(2)) reply_with_score(call, set, member);
}

template <Direction kDirection>
void zrank(const Call& call) {
  if (call.args.size() > 4) return call.wrong_arity();
  const bool with_score = call.args.size() == 4;
  if (with_score && !is_word(call.args[3], "withscore")) return call.reply.error(kSyntaxError);
  const std::optional<Collection> set = open(call, call.key, Type::SortedSet);
  if (!set) return;
  const std::optional<double> score = score_of(*set, call.args[2]);
  if (!score) return with_score ? call.reply.null_array() : call.reply.null();
  std::size_t rank = set->rank_of(*score, call.args[2], Collection::Side::Before);
  if (kDirection == Direction::Descending) rank = set->size() - 1 - rank;
  if (with_score) call.reply.array(2);
  call.reply.integer(static_cast<std::int64_t>(rank));
  if (with_score) call.reply.number(*score);
}

using enum Direction;
using enum Effect;
template <void (*kHandler)(const Call&, Collection&)>
constexpr auto kOpened = with<Type::SortedSet, kHandler>;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"zadd",        3, kMany, kFirstKey, Adds,    zadd<false>, kNeedsNoUndo},
  {"zincrby",     3, 3,     kFirstKey, Adds,    zadd<true>, kNeedsNoUndo},
  {"zrem",        2, kMany, kFirstKey, Changes, kOpened<remove_fields>, kNeedsNoUndo},
  {"zcard",       1, 1,     kFirstKey, Reads,   kOpened<reply_with_size>},
  {"zscore",      2, 2,     kFirstKey, Reads,   kOpened<zscore>},
  {"zmscore",     2, kMany, kFirstKey, Reads,   kOpened<zmscore>},
  {"zrank",       2, kMany, kFirstKey, Reads,   zrank<Ascending>},
  {"zrevrank",    2, kMany, kFirstKey, Reads,   zrank<Descending>},
  {"zscan",       2, kMany, kFirstKey, Reads,   scan_elements<Type::SortedSet>, kSlow},
  {"zrandmember", 1, kMany, kFirstKey, Reads,   random_elements<Type::SortedSet>, kSlow},
});
// clang-format on

}  // namespace

constinit const CommandRows kSortedSetRows = kRows;

}  // namespace miftah::commands
