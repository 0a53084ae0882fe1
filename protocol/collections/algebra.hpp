#pragma once

// Unions, intersections and differences, for sets and sorted sets alike. A set's members score 1.

#include <cmath>
#include <vector>

#include "protocol/collections/common.hpp"
#include "protocol/collections/flat_set.hpp"

namespace miftah::commands {

enum class SetOperation : std::uint8_t { Union, Intersection, Difference };
enum class Aggregate : std::uint8_t { Sum, Min, Max };

// Infinity less infinity, and infinity times zero, count as zero.
inline double or_zero(double score) {
  return std::isnan(score) ? 0 : score;
}

inline double aggregated(Aggregate aggregate, double total, double score) {
  if (aggregate == Aggregate::Sum) return or_zero(total + score);
  return aggregate == Aggregate::Min ? std::min(total, score) : std::max(total, score);
}

struct Operand {
  double score_of(Element element) const { return weight * (set.type() == Type::Set ? 1 : element.score()); }

  Collection set;
  std::size_t size;
  std::size_t position;  // among the keys
  double weight = 1;
};

// Holds members of one operand, and drops those that the others lack, or for a difference, have.
class Sieve {
 public:
  // `count` members, from the one at `rank` on.
  Sieve(Memory& memory, SetOperation operation, const Operand& first, std::size_t rank, std::size_t count);

  // Takes time in proportion to the smaller of `other` and the survivors.
  void sift(const Operand& other, Aggregate aggregate);
  bool empty() const { return survivors_ == 0; }

  template <typename Visit>
  void for_each_survivor(Visit& visit) const {
    for (const Candidate& candidate : candidates_) {
      if (survives(candidate)) visit(candidate.member, candidate.score);
    }
  }

 private:
  struct Candidate {
    std::string_view member;
    double score;
    std::size_t matches = 0;  // with other operands, while it survived
  };

  bool survives(const Candidate& candidate) const { return candidate.matches == matches_needed_; }
  template <typename Match>
  void walk(const Collection& other, Match match);
  template <typename Match>
  void look_up(const Collection& other, Match match);

  Memory& memory_;
  SetOperation operation_;
  Scratch<2 * kKiB> scratch_;
  std::pmr::vector<Candidate> candidates_{&scratch_};
  std::optional<FlatSet<std::string_view>> places_;  // in `candidates_`; built for the first walk
  std::size_t survivors_;
  std::size_t matches_needed_ = 0;
};

// The collections that a command combines. The members it gives point into the store, and none dies while
// they are read, since every key was looked up before.
class Operands {
 public:
  explicit Operands(Memory& memory) : memory_(memory), scratch_(memory) {}

  void reserve(std::size_t count) { operands_.reserve(count); }
  void add(const Collection& set) { operands_.push_back({set, set.size(), operands_.size()}); }
  std::span<Operand> all() { return operands_; }
  std::size_t largest_size() const { return std::ranges::max(operands_, {}, &Operand::size).size; }
  // This is also the order in which Valkey adds scores up.
  void put_smallest_first();

  // Calls first(member, score) on meeting a member, and then again(place, score) whenever it recurs. Its
  // place is the number of distinct members before it.
  template <typename First, typename Again>
  void unite(First first, Again again) const {
    FlatSet<std::string_view> seen(memory_, largest_size());
    for (const Operand& operand : operands_) {
      operand.set.for_each([&](Element element) {
        const double score = or_zero(operand.score_of(element));
        const auto [place, is_new] = seen.find_or_insert(element.field, hash_key(element.field));
        is_new ? first(element.field, score) : again(place, score);
      });
    }
  }

  // Calls visit(member, score) for each member of an intersection or a difference.
  template <typename Visit>
  void filter(SetOperation operation, Aggregate aggregate, Visit visit) {
    if (operation == SetOperation::Intersection) put_smallest_first();
    for (std::size_t rank = 0; rank < operands_[0].size;)
      rank += filter_batch(operation, aggregate, rank, SIZE_MAX, visit);
  }

  // The size of the intersection, or `limit` if that is less.
  std::size_t count_common(std::size_t limit);

 private:
  // Filters up to `most` members of the first operand, from `rank` on, and returns how many it took.
  template <typename Visit>
  std::size_t filter_batch(SetOperation operation, Aggregate aggregate, std::size_t rank, std::size_t most,
                           Visit& visit) const {
    const std::size_t count = std::min({most, operands_[0].size - rank, affordable_batch()});
    Sieve sieve(memory_, operation, operands_[0], rank, count);
    for (std::size_t i = 1; i < operands_.size() && !sieve.empty(); ++i) sieve.sift(operands_[i], aggregate);
    sieve.for_each_survivor(visit);
    return count;
  }
  std::size_t affordable_batch() const;

  Memory& memory_;
  Scratch<kKiB> scratch_;
  std::pmr::vector<Operand> operands_{&scratch_};
};

}  // namespace miftah::commands
