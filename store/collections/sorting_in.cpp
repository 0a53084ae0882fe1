#include "store/collections/sorting_in.hpp"

#include <numeric>
#include <vector>

#include "store/collections/editor.hpp"

namespace miftah {
namespace {

struct Keyed {
  Element element(bool paired) const {
    const char* at = packed;
    return unpack(at, paired);
  }
  // As Editor::Item's, but it reads the fields only for a tie.
  bool operator<(const Keyed& other) const {
    return key != other.key ? key < other.key : element(false).field < other.element(false).field;
  }

  std::uint64_t key;
  const char* packed;
};
static_assert(2 * sizeof(Keyed) == kSortingBytesPerElement);

void sort_by_radix(std::span<Keyed> all, std::span<Keyed> spare, std::size_t depth = 0);

// Their keys are equal, and so are the first `depth` bytes of their fields. The next eight stand in as keys.
void sort_by_field(std::span<Keyed> all, std::span<Keyed> spare, std::size_t depth) {
  constexpr std::size_t kDeepest = 128;  // or equal fields would never end
  if (depth == kDeepest) return void(std::ranges::sort(all, std::less()));
  const std::uint64_t key = all.front().key;
  for (Keyed& one : all) {
    const std::string_view field = one.element(false).field;
    one.key = sort_key(Order::Bytewise, {field.substr(std::min(depth, field.size()))});
  }
  sort_by_radix(all, spare, depth + sizeof key);
  for (Keyed& one : all) one.key = key;
}

// Deals them out by the highest bits in which their keys differ, which is several times as fast as comparing.
void sort_by_radix(std::span<Keyed> all, std::span<Keyed> spare, std::size_t depth) {
  constexpr std::size_t kFew = 32;
  constexpr int kMostBits = 11;
  constexpr int kBitsBeyondCache = 8;  // more piles than that, far apart, would miss the TLB
  if (all.size() < kFew) return void(std::ranges::sort(all, std::less()));
  std::uint64_t least = UINT64_MAX;
  std::uint64_t most = 0;
  for (const Keyed& one : all) {
    least = std::min(least, one.key);
    most = std::max(most, one.key);
  }
  if (least == most) return sort_by_field(all, spare, depth);
  const int bits = all.size() < 1U << kMostBits ? std::bit_width(all.size()) : kBitsBeyondCache;
  const int shift = std::max(0, std::bit_width(most - least) - bits);

  std::vector<std::size_t> places(1U << bits);
  for (const Keyed& one : all) ++places[(one.key - least) >> shift];
  std::exclusive_scan(places.begin(), places.end(), places.begin(), std::size_t{0});
  for (const Keyed& one : all) spare[places[(one.key - least) >> shift]++] = one;
  std::ranges::copy(spare.first(all.size()), all.begin());
  for (std::size_t begin = 0; const std::size_t end : places) {
    if (end - begin > 1) sort_by_radix(all.subspan(begin, end - begin), spare, depth);
    begin = end;
  }
}

// Sorts them into the leaves under one root, and calls added(element) for each that was not there.
template <typename Added>
void merge_into(Tree& tree, Order order, std::span<Keyed> rest, std::span<Keyed> spare, Added added) {
  constexpr std::size_t kAhead = 16;
  const bool paired = has_values(tree.type);
  std::array<Editor::Item, Editor::kMostMerged> items;
  sort_by_radix(rest, spare);
  while (!rest.empty()) {
    Node& root = *tree.root(order);
    const auto place_for = [&](const Keyed& one) {
      return descend(root, paired, {order, one.key, one.element(paired).field});
    };
    const Place place = place_for(rest[0]);
    const std::uint64_t bound = &place.leaf() == &last_leaf(root).leaf() ? UINT64_MAX : next_bound(place);
    const auto belongs = [&](const Keyed& one) {
      return one.key < bound || (one.key == bound && &place_for(one).leaf() == &place.leaf());
    };
    std::size_t count = 0;
    for (; count == 0 || (count < std::min(items.size(), rest.size()) && belongs(rest[count])); ++count) {
      const char* const upcoming = rest[std::min(count + kAhead, rest.size() - 1)].packed;
      prefetch(upcoming);
      prefetch(upcoming + kCacheLine - 1);
      items[count] = {rest[count].key, rest[count].element(paired)};
    }
    rest = rest.subspan(count);
    for (const Editor::Item& item : Editor(tree, order).merge(place, std::span(items).first(count))) {
      added(item.element);
    }
  }
}

}  // namespace

void sort_in(Tree& tree, const Run& elements) {
  // A blob, so that the next collection reuses its pages.
  const Blob storage(tree.forest->memory(), kSortingBytesPerElement * elements.count);
  const std::span all(reinterpret_cast<Keyed*>(storage.bytes()), elements.count);
  const std::span spare(all.data() + all.size(), all.size());
  const char* at = elements.bytes.data();
  for (Keyed& one : all) {
    one.packed = at;
    one.key = sort_key(Order::Hashed, unpack(at, has_values(tree.type)));
  }

  // Those that were new take the place of those that have been read, now keyed by score.
  const bool is_scored = tree.type == Type::SortedSet;
  std::size_t added = 0;
  merge_into(tree, Order::Hashed, all, spare, [&](Element element) {
    if (is_scored)
      all[added] = {sort_key(element.score()), element.field.data() - varint_size(element.field.size())};
    ++added;
  });
  if (is_scored) merge_into(tree, Order::Scored, all.first(added), spare, [](Element /*element*/) {});
  tree.forest->open(tree);
  tree.size += added;
  tree.last_bytes = 0;
}

}  // namespace miftah
