#include "protocol/cluster/slot_map.hpp"

#include <fmt/format.h>

#include <fstream>
#include <ranges>
#include <sstream>

#include "protocol/text.hpp"
#include "store/descriptor.hpp"

namespace miftah {
namespace {

constexpr std::size_t kMostRanges = 64;  // of one shard, whose journal notes them

SlotRange parse_range(std::string_view text) {
  const std::size_t dash = text.find('-');
  const std::int64_t first = parse_integer(text.substr(0, dash)).value_or(-1);
  const std::int64_t last =
      dash == std::string_view::npos ? first : parse_integer(text.substr(dash + 1)).value_or(-1);
  if (first < 0 || last < first || std::cmp_greater_equal(last, kHashSlots))
    throw std::runtime_error(fmt::format("'{}' is not a range of slots within 0-16383", printable(text)));
  return {static_cast<HashSlot>(first), static_cast<HashSlot>(last)};
}

std::vector<SlotRange> parse_ranges(std::string_view text) {
  std::vector<SlotRange> given;
  for (const auto part : std::views::split(text, ',')) given.push_back(parse_range(std::string_view(part)));
  if (given.size() > kMostRanges) throw std::runtime_error("a shard has at most 64 ranges of slots");
  std::ranges::sort(given);
  std::vector<SlotRange> joined;
  for (const SlotRange range : given) {
    if (!joined.empty() && joined.back().last + 1 == range.first) {
      joined.back().last = range.last;
    } else {
      joined.push_back(range);
    }
  }
  return joined;
}

}  // namespace

std::string Shard::slots_text(std::string_view separator) const {
  std::string text;
  for (const auto [first, last] : ranges) {
    if (!text.empty()) text += separator;
    text += first == last ? std::to_string(first) : fmt::format("{}-{}", first, last);
  }
  return text;
}

SlotMap::SlotMap(const std::string& path) {
  std::ifstream file(path);
  require(file.is_open(), "cannot read " + path);
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    try {
      add_shard(line.substr(0, line.find('#')));
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("{}, line {}: {}", path, number, error.what()));
    }
  }
  if (const auto gap = std::ranges::find(owners_, kNobody); gap != owners_.end())
    throw std::runtime_error(fmt::format("{}: slot {} has no shard", path, gap - owners_.begin()));
}

void SlotMap::add_shard(const std::string& line) {
  std::istringstream words(line);
  std::string word;
  if (!(words >> word)) return;
  Shard& shard = shards_.emplace_back(parse_ranges(word));
  for (const SlotRange range : shard.ranges) claim(range);
  while (words >> word) {
    const std::optional<Endpoint> server = Endpoint::parse(word);
    if (!server) throw std::runtime_error(fmt::format("'{}' is not HOST:PORT", printable(word)));
    if (std::ranges::any_of(shards_,
                            [&](const Shard& one) { return std::ranges::contains(one.servers, *server); }))
      throw std::runtime_error(fmt::format("{} is named twice", word));
    shard.servers.push_back(*server);
  }
  if (shard.servers.empty()) throw std::runtime_error("the shard has no server");
}

void SlotMap::claim(SlotRange range) {
  for (std::size_t slot = range.first; slot <= range.last; ++slot) {
    if (std::exchange(owners_[slot], shards_.size() - 1) != kNobody)
      throw std::runtime_error(fmt::format("slot {} is given out twice", slot));
  }
}

bool SlotMap::divides_like(const SlotMap& other) const {
  return std::ranges::all_of(shards_, [&](const Shard& shard) {
    return shard.ranges == other.shard_of(shard.ranges.front().first).ranges;
  });
}

}  // namespace miftah
