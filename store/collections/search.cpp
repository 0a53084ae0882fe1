#include "store/collections/search.hpp"

#include <numeric>

namespace miftah {
namespace {

using Tie = Target::Tie;

// A leaf's size is not known until it has been fetched, so this much is asked for blindly.
constexpr std::size_t kLikelyLeafBytes = 8 * kCacheLine;

Element first_under(const Node& node, unsigned index, bool paired) {
  if (!node.holds_leaves) return first_under(node.node(index), 0, paired);
  const char* at = node.leaf(index).bytes();
  return unpack(at, paired);
}

bool comes_before(Element element, const Target& target) {
  const std::uint64_t key = sort_key(target.order, element);
  if (key != target.key) return key < target.key;
  if (target.tie == Tie::AtField) return element.field < target.field;
  return target.tie == Tie::AfterField ? element.field <= target.field : target.tie == Tie::AfterAll;
}

unsigned child_for(const Node& node, bool paired, const Target& target) {
  unsigned low = 0;  // without branches, which would be mispredicted half of the time
  for (unsigned span = node.size; span > 1; span -= span / 2) {
    low += node.bounds[low + span / 2] < target.key ? span / 2 : 0;
  }
  unsigned high = low;
  while (high + 1 < node.size && node.bounds[high + 1] == target.key) ++high;
  if (target.order == Order::Hashed || target.tie == Tie::AfterAll) return high;
  if (target.tie == Tie::BeforeAll) return low;
  while (low < high) {
    const unsigned middle = (low + high + 1) / 2;
    const Element first = first_under(node, middle, paired);
    const bool is_ahead = sort_key(target.order, first) > target.key || first.field > target.field;
    is_ahead ? high = middle - 1 : low = middle;
  }
  return low;
}

Place fetched(Place place) {
  const auto* leaf = reinterpret_cast<const char*>(&place.leaf());
  prefetch(leaf);
  prefetch_rest(leaf, kLikelyLeafBytes);
  if (place.leaf().size > kLikelyLeafBytes) {
    prefetch_rest(
        leaf + kLikelyLeafBytes - kCacheLine,
        std::min<std::size_t>(place.leaf().size, 4 * kLikelyLeafBytes) - kLikelyLeafBytes + kCacheLine);
  }
  return place;
}

// Stops at the first element that `stops_at`, or at the end.
template <typename Predicate>
Spot seek_first(const Run& run, bool paired, Predicate stops_at) {
  std::size_t rank = 0;
  for (const char* at = run.bytes.data(); at != run.end(); ++rank) {
    const char* const start = at;
    const Element element = unpack(at, paired);
    if (!stops_at(element, rank)) continue;
    return {.offset = static_cast<std::size_t>(start - run.bytes.data()),
            .size = static_cast<std::size_t>(at - start),
            .rank = rank,
            .element = element};
  }
  return {.offset = run.bytes.size(), .rank = rank};
}

}  // namespace

std::uint64_t sort_key(double score) {
  const auto bits = std::bit_cast<std::uint64_t>(score + 0.0);  // which makes -0 equal to 0
  return bits >> 63 != 0 ? ~bits : bits | std::uint64_t{1} << 63;
}

std::uint64_t sort_key(Order order, Element element) {
  switch (order) {
    case Order::Hashed: return hash_key(element.field) >> 12;  // it is a scan's cursor, and must fit a double
    case Order::Scored: return sort_key(element.score());
    case Order::Placed: return 0;
    case Order::Bytewise: break;
  }
  std::array<char, sizeof(std::uint64_t)> start{};
  if (element.field.size() < start.size()) put_bytes(start.data(), element.field);
  return __builtin_bswap64(
      load<std::uint64_t>(element.field.size() < start.size() ? start.data() : element.field.data()));
}

Spot seek_in(const Run& run, bool paired, const Target& target) {
  if (target.order == Order::Hashed) {
    // Fields mostly differ at their ends.
    const std::string_view field = target.field;
    return seek_first(run, paired, [field](Element element, std::size_t /*rank*/) {
      return element.field.size() == field.size() &&
             (field.empty() || (element.field.back() == field.back() && same_bytes(element.field, field)));
    });
  }
  Spot spot = seek_first(
      run, paired, [&](Element element, std::size_t /*rank*/) { return !comes_before(element, target); });
  if (spot.element.field != target.field) spot.size = 0;
  return spot;
}

Spot seek_in(const Run& run, bool paired, std::size_t rank) {
  if (rank == run.count) return {.offset = run.bytes.size(), .rank = rank};
  return seek_first(run, paired, [rank](Element /*element*/, std::size_t passed) { return passed == rank; });
}

Place descend(Node& root, bool paired, const Target& target) {
  for (Node* node = &root;;) {
    const unsigned index = child_for(*node, paired, target);
    if (node->holds_leaves) return fetched({node, index});
    node = &node->node(index);
    prefetch_rest(reinterpret_cast<const char*>(node), offsetof(Node, counts));
  }
}

Place descend(Node& root, std::size_t& rank) {
  for (Node* node = &root;;) {
    unsigned index = 0;
    for (; index + 1 < node->size && rank >= node->counts[index]; ++index) rank -= node->counts[index];
    if (node->holds_leaves) return fetched({node, index});
    node = &node->node(index);
    prefetch_rest(reinterpret_cast<const char*>(&node->children),
                  sizeof node->children + sizeof node->counts);
  }
}

Place last_leaf(Node& root) {
  return root.holds_leaves ? Place{&root, root.size - 1} : last_leaf(root.node(root.size - 1));
}

std::size_t elements_before(Place place) {
  const auto& [node, index] = place;
  const std::size_t here =
      std::accumulate(node->counts.begin(), node->counts.begin() + index, std::size_t{0});
  return node->parent == nullptr ? here
                                 : here + elements_before({node->parent, node->parent->index_of(node)});
}

std::uint64_t next_bound(Place place) {
  const auto& [node, index] = place;
  if (index + 1 < node->size) return node->bounds[index + 1];
  return node->parent == nullptr ? 0 : next_bound({node->parent, node->parent->index_of(node)});
}

}  // namespace miftah
