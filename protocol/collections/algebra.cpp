#include "protocol/collections/algebra.hpp"

namespace miftah::commands {
namespace {

// A lookup in a collection takes about 130 ns, and a step of a walk with its probe about 25 ns.
constexpr std::size_t kStepsPerLookup = 4;

}  // namespace

Sieve::Sieve(Memory& memory, SetOperation operation, const Operand& first, std::size_t rank,
             std::size_t count)
    : memory_(memory), operation_(operation), scratch_(memory), survivors_(count) {
  candidates_.reserve(count);
  first.set.for_each(rank, count, [&](Element element) {
    candidates_.push_back({element.field, or_zero(first.score_of(element))});
  });
}

template <typename Match>
void Sieve::walk(const Collection& other, Match match) {
  if (!places_) {
    places_.emplace(memory_, candidates_.size());
    for (const Candidate& candidate : candidates_)
      places_->insert(candidate.member, hash_key(candidate.member));
  }
  const FlatSet<std::string_view>& places = *places_;
  other.for_each([&](Element element) {
    const std::optional<std::size_t> place = places.find(element.field, hash_key(element.field));
    if (place && survives(candidates_[*place])) match(candidates_[*place], element);
  });
}

template <typename Match>
void Sieve::look_up(const Collection& other, Match match) {
  if (survivors_ < candidates_.size()) {
    std::erase_if(candidates_, [&](const Candidate& candidate) { return !survives(candidate); });
    places_.reset();
  }
  for (Candidate& candidate : candidates_) {
    if (const std::optional<Element> found = other.find(candidate.member)) match(candidate, *found);
  }
}

void Sieve::sift(const Operand& other, Aggregate aggregate) {
  if (other.size == 0 && operation_ == SetOperation::Difference) return;
  std::size_t matched = 0;
  const auto match = [&](Candidate& candidate, Element element) {
    candidate.score = aggregated(aggregate, candidate.score, other.score_of(element));
    ++candidate.matches;
    ++matched;
  };
  other.size <= kStepsPerLookup* survivors_ ? walk(other.set, match) : look_up(other.set, match);
  if (operation_ == SetOperation::Intersection) {
    survivors_ = matched;
    ++matches_needed_;
  } else {
    survivors_ -= matched;
  }
}

void Operands::put_smallest_first() {
  std::ranges::sort(operands_, {},
                    [](const Operand& operand) { return std::pair(operand.size, operand.position); });
}

std::size_t Operands::count_common(std::size_t limit) {
  put_smallest_first();
  std::size_t count = 0;
  const auto tally = [&](std::string_view /*member*/, double /*score*/) { ++count; };
  // Batches double, so this reads at most twice as far as the limit needs.
  for (std::size_t rank = 0; rank < operands_[0].size && count < limit;)
    rank += filter_batch(SetOperation::Intersection, Aggregate::Sum, rank, std::max(limit, rank), tally);
  return std::min(count, limit);
}

// A sieve takes about half of the spare memory at most, so that a full store can still combine large keys.
std::size_t Operands::affordable_batch() const {
  constexpr std::size_t kSpareBytesPerMember = 192;
  constexpr std::size_t kSmallestBatch = 256;
  return std::max(kSmallestBatch, memory_.spare() / kSpareBytesPerMember);
}

}  // namespace miftah::commands
