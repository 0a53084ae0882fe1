// The commands that combine sorted sets. A set may stand in for one, with scores of 1.

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "protocol/collections/algebra.hpp"
#include "protocol/collections/multi_pop.hpp"
#include "protocol/collections/sorted_sets.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/commands/numbers.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

enum class Outcome : std::uint8_t { Listed, Stored, Counted };
using enum SetOperation;
using enum Outcome;

// The member points into the store, which does not change once every input is open.
struct Scored {
  bool operator<(const Scored& other) const {
    return score != other.score ? score < other.score : member < other.member;
  }

  double score;
  std::string_view member;
};

class Combination {
 public:
  Combination(const Call& call, SetOperation operation, Outcome outcome)
      : call_(call), operation_(operation), outcome_(outcome) {}

  void run() {
    if (!open_inputs() || !read_options()) return;
    if (outcome_ == Counted)
      return call_.reply.integer(static_cast<std::int64_t>(inputs_.count_common(limit_)));
    gather();
    if (!std::ranges::is_sorted(results_, std::less<>())) std::ranges::sort(results_, std::less<>());
    outcome_ == Stored ? store() : list();
  }

 private:
  bool fail(std::string_view error) const {
    call_.reply.error(error);
    return false;
  }

  bool open_inputs() {
    const std::size_t count_at = call_.spec.keys.count_at;
    const std::optional<std::int64_t> count = call_.integer(count_at);
    if (!count) return false;
    if (*count < 1)
      return fail(fmt::format("ERR at least 1 input key is needed for '{}' command", call_.spec.name));
    const Args names = call_.args.subspan(count_at + 1);
    if (*count > std::ssize(names)) return fail(kSyntaxError);
    inputs_.reserve(*count);
    return std::all_of(names.begin(), names.begin() + *count,
                       [&](std::string_view name) { return open_input(name); });
  }

  bool open_input(std::string_view name) {
    const Key key(call_.db(), name);
    const Record record = call_.read(key);
    const Type type = record && record.type() == Type::Set ? Type::Set : Type::SortedSet;
    if (call_.is_wrong_type(record, type)) return false;
    inputs_.add(Collection(call_.store(), key, type, record));
    return true;
  }

  bool read_options() {
    const Args args = call_.args;
    const bool has_scores = operation_ != Difference && outcome_ != Counted;
    for (std::size_t i = call_.spec.keys.count_at + 1 + inputs_.all().size(); i < args.size(); ++i) {
      const std::size_t left = args.size() - 1 - i;
      if (has_scores && is_word(args[i], "weights") && left >= inputs_.all().size()) {
        for (Operand& input : inputs_.all()) {
          const std::optional<double> weight = parse_double(args[++i]);
          if (!weight) return fail("ERR weight value is not a float");
          input.weight = *weight;
        }
      } else if (has_scores && is_word(args[i], "aggregate") && left > 0) {
        if (!read_aggregate(args[++i])) return fail(kSyntaxError);
      } else if (outcome_ == Listed && is_word(args[i], "withscores")) {
        scores_ = shown_scores(call_.reply);
      } else if (outcome_ == Counted && is_word(args[i], "limit") && left > 0) {
        const std::optional<std::size_t> limit = read_limit(call_, ++i);
        if (!limit) return false;
        limit_ = *limit;
      } else {
        return fail(kSyntaxError);
      }
    }
    return true;
  }

  bool read_aggregate(std::string_view word) {
    aggregate_ = is_word(word, "min")   ? Aggregate::Min
                 : is_word(word, "max") ? Aggregate::Max
                                        : Aggregate::Sum;
    return aggregate_ != Aggregate::Sum || is_word(word, "sum");
  }

  void gather() {
    const auto keep = [&](std::string_view member, double score) { results_.push_back({score, member}); };
    if (operation_ != Union) return inputs_.filter(operation_, aggregate_, keep);
    inputs_.put_smallest_first();
    results_.reserve(inputs_.largest_size());
    inputs_.unite(keep, [&](std::size_t place, double score) {
      results_[place].score = aggregated(aggregate_, results_[place].score, score);
    });
  }

  void list() const {
    begin_members(call_.reply, scores_, results_.size());
    for (const auto& [score, member] : results_)
      write_member(call_.reply, scores_, {member, PackedScore(score).view()});
  }

  void store() const {
    Gathered members(call_.store().memory());
    for (const auto& [score, member] : results_) members.add({member, pack_score(score).view()});
    store_result(call_, call_.key, Type::SortedSet, members);
  }

  const Call& call_;
  SetOperation operation_;
  Outcome outcome_;
  Aggregate aggregate_ = Aggregate::Sum;
  Scores scores_ = Scores::Hidden;
  std::size_t limit_ = SIZE_MAX;
  Operands inputs_{call_.store().memory()};
  std::pmr::vector<Scored> results_{&call_.store().memory()};
};

template <SetOperation kOperation, Outcome kOutcome>
void combine(const Call& call) {
  Combination(call, kOperation, kOutcome).run();
}

using enum Effect;
constexpr KeyLayout kInputs{.count_at = 1};
constexpr KeyLayout kResultAndInputs{1, 1, 1, 2};
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"zunion",      2, kMany, kInputs,          Reads, combine<Union, Listed>, kSlow},
  {"zinter",      2, kMany, kInputs,          Reads, combine<Intersection, Listed>, kSlow},
  {"zdiff",       2, kMany, kInputs,          Reads, combine<Difference, Listed>, kSlow},
  {"zintercard",  2, kMany, kInputs,          Reads, combine<Intersection, Counted>, kSlow},
  {"zunionstore", 3, kMany, kResultAndInputs, Adds,  combine<Union, Stored>, kSlow},
  {"zinterstore", 3, kMany, kResultAndInputs, Adds,  combine<Intersection, Stored>, kSlow},
  {"zdiffstore",  3, kMany, kResultAndInputs, Adds,  combine<Difference, Stored>, kSlow},
});
// clang-format on

}  // namespace

constinit const CommandRows kSortedAlgebraRows = kRows;

}  // namespace miftah::commands
