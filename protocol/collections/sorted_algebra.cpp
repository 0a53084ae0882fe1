// Unions, intersections and differences of sorted sets. A set may stand in for one, with scores of 1.

#include <fmt/format.h>

#include <vector>

#include "protocol/collections/multi_pop.hpp"
#include "protocol/collections/sorted_sets.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

enum class Operation : std::uint8_t { Union, Intersection, Difference };
enum class Outcome : std::uint8_t { Listed, Stored, Counted };
enum class Aggregate : std::uint8_t { Sum, Min, Max };
using enum Operation;
using enum Outcome;

// Infinity less infinity, and infinity times zero, count as zero.
double or_zero(double score) {
  return std::isnan(score) ? 0 : score;
}

struct Input {
  double score_of(Element element) const { return weight * (set.type() == Type::Set ? 1 : element.score()); }

  Collection set;
  std::size_t size;
  std::size_t position;  // among the keys
  double weight = 1;
};

// The member points into the store, which does not change once every input is open.
struct Scored {
  bool operator<(const Scored& other) const {
    return score != other.score ? score < other.score : member < other.member;
  }

  double score;
  std::string_view member;
};
using Results = std::pmr::vector<Scored>;

// Finds results by their member: an open-addressed table of their places, at most half full.
class ResultIndex {
 public:
  ResultIndex(Results& results, std::size_t expected, Memory& memory)
      : results_(results), slots_(std::bit_ceil(2 * expected + 2), &memory) {}

  // Appends the member and returns null, or returns its earlier result.
  Scored* add(Scored scored) {
    if (2 * results_.size() >= slots_.size()) grow();
    const auto hash = static_cast<std::uint32_t>(hash_key(scored.member));
    Entry& slot = probe(hash, [&](const Entry& taken) {
      return taken.hash == hash && same_bytes(results_[taken.number - 1].member, scored.member);
    });
    if (slot.number != 0) return &results_[slot.number - 1];
    results_.push_back(scored);
    slot = {hash, static_cast<std::uint32_t>(results_.size())};
    return nullptr;
  }

 private:
  struct Entry {
    std::uint32_t hash = 0;
    std::uint32_t number = 0;  // of the result, counting from 1
  };

  template <typename Matches>
  Entry& probe(std::uint32_t hash, Matches matches) {
    for (std::size_t i = hash;; ++i) {
      Entry& slot = slots_[i & (slots_.size() - 1)];
      if (slot.number == 0 || matches(slot)) return slot;
    }
  }

  void grow() {
    std::pmr::vector<Entry> old(2 * slots_.size(), slots_.get_allocator());
    old.swap(slots_);
    for (const Entry& entry : old) {
      if (entry.number != 0) probe(entry.hash, [](const Entry& /*taken*/) { return false; }) = entry;
    }
  }

  Results& results_;
  std::pmr::vector<Entry> slots_;
};

class Combination {
 public:
  Combination(const Call& call, Operation operation, Outcome outcome)
      : call_(call), operation_(operation), outcome_(outcome), scratch_(call.store().memory()) {}

  void run() {
    if (!open_inputs() || !read_options()) return;
    // Smallest first, which is also the order in which Valkey adds scores up.
    if (operation_ != Difference) {
      std::sort(inputs_.begin(), inputs_.end(), [](const Input& a, const Input& b) {
        return std::tie(a.size, a.position) < std::tie(b.size, b.position);
      });
    }
    operation_ == Union ? unite() : filter_first();
    if (outcome_ == Counted) return call_.reply.integer(static_cast<std::int64_t>(count_));
    if (!std::is_sorted(results_.begin(), results_.end())) std::sort(results_.begin(), results_.end());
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
    const Record record = outcome_ == Stored ? call_.store().find(key) : call_.read(key);
    const Type type = record && record.type() == Type::Set ? Type::Set : Type::SortedSet;
    if (call_.is_wrong_type(record, type)) return false;
    const Collection set(call_.store(), key, type, record);
    inputs_.push_back({set, set.size(), inputs_.size()});
    return true;
  }

  bool read_options() {
    const Args args = call_.args;
    const bool has_scores = operation_ != Difference && outcome_ != Counted;
    for (std::size_t i = call_.spec.keys.count_at + 1 + inputs_.size(); i < args.size(); ++i) {
      const std::size_t left = args.size() - 1 - i;
      if (has_scores && is_word(args[i], "weights") && left >= inputs_.size()) {
        for (Input& input : inputs_) {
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

  double aggregated(double total, double score) const {
    if (aggregate_ == Aggregate::Sum) return or_zero(total + score);
    return aggregate_ == Aggregate::Min ? std::min(total, score) : std::max(total, score);
  }

  void unite() {
    results_.reserve(inputs_.back().size);
    ResultIndex index(results_, inputs_.back().size, call_.store().memory());
    for (const Input& input : inputs_) {
      input.set.for_each([&](Element element) {
        const double score = or_zero(input.score_of(element));
        if (Scored* const earlier = index.add({score, element.field}))
          earlier->score = aggregated(earlier->score, score);
      });
    }
  }

  // Keeps the members of the first input that all of the others have, or that none has.
  void filter_first() {
    const Input& first = inputs_.front();
    first.set.for_each([&](Element element) {
      double score = or_zero(first.score_of(element));
      for (const Input& other : std::span(inputs_).subspan(1)) {
        const std::optional<Element> found = other.set.find(element.field);
        if (found.has_value() != (operation_ == Intersection)) return true;
        if (found) score = aggregated(score, other.score_of(*found));
      }
      if (outcome_ != Counted) results_.push_back({score, element.field});
      return ++count_ != limit_;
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
  Operation operation_;
  Outcome outcome_;
  Aggregate aggregate_ = Aggregate::Sum;
  Scores scores_ = Scores::Hidden;
  std::size_t limit_ = SIZE_MAX;
  std::size_t count_ = 0;
  Scratch<kKiB> scratch_;
  std::pmr::vector<Input> inputs_{&scratch_};
  Results results_{&call_.store().memory()};
};

template <Operation kOperation, Outcome kOutcome>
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
