#include "protocol/messaging/tracking_table.hpp"

#include <ranges>

namespace miftah {
namespace {

constexpr std::size_t kMostKeys = 1'000'000;
constexpr std::size_t kShareOfLimit = 32;  // a quarter of what the keys leave to clients
constexpr std::size_t kReadBytes = 192;    // a node in each of the two trees, and what malloc() adds

}  // namespace

void TrackingTable::add(const Key& key, Reader reader) {
  const Reads::key_type id(key.hash, reader);
  auto read = reads_.lower_bound(id);
  if (read != reads_.end() && read->first == id) return set_era(read, era_);

  read = reads_.emplace_hint(read, id, Read{std::pmr::string(key.bytes, &store_.memory())});
  keys_ += is_only_reader(read) ? 1 : 0;
  name_bytes_ += key.bytes.size();
  try {
    by_reader_.emplace(reader, key.hash);
    set_era(read, era_);
  } catch (...) {
    erase(read);
    throw;
  }
}

void TrackingTable::clear() {
  ++era_;
  if (!store_.has_begun()) erase_past_eras();
}

void TrackingTable::end_attempt(bool kept) {
  if (!kept) {
    era_ = kept_era_;
    for (const auto& [id, era] : std::views::reverse(log_)) reads_.at(id).era = era;
  }
  for (const auto& change : log_) {
    const auto read = reads_.find(change.first);
    if (read != reads_.end() && read->second.era != era_) erase(read);
  }
  log_.clear();
  if (log_.capacity() > kKiB) log_.shrink_to_fit();
  if (era_ != kept_era_) erase_past_eras();
}

void TrackingTable::forget(Reader reader) {
  for (auto next = by_reader_.lower_bound({reader, 0}); next != by_reader_.end() && next->first == reader;) {
    erase(reads_.find({(next++)->second, reader}));
  }
}

std::optional<Hash> TrackingTable::surplus_key() {
  const std::size_t bytes = reads_.size() * kReadBytes + name_bytes_;
  if (keys_ <= kMostKeys && bytes <= store_.memory().limit / kShareOfLimit) return std::nullopt;
  const auto next = reads_.lower_bound({hand_, 0});
  return hand_ = (next != reads_.end() ? next : reads_.begin())->first.first;
}

void TrackingTable::set_era(Reads::iterator read, Era era) {
  if (read->second.era == era) return;
  if (store_.has_begun()) log_.emplace_back(read->first, read->second.era);
  read->second.era = era;
}

void TrackingTable::erase(Reads::iterator read) {
  keys_ -= is_only_reader(read) ? 1 : 0;
  name_bytes_ -= read->second.name.size();
  by_reader_.erase({read->first.second, read->first.first});
  reads_.erase(read);
}

void TrackingTable::erase_past_eras() {
  kept_era_ = era_;
  for (auto next = reads_.begin(); next != reads_.end();) {
    if (const auto read = next++; read->second.era != era_) erase(read);
  }
}

bool TrackingTable::is_only_reader(Reads::iterator read) const {
  const auto has_same_key = [&](Reads::iterator other) { return other->first.first == read->first.first; };
  return (read == reads_.begin() || !has_same_key(std::prev(read))) &&
         (std::next(read) == reads_.end() || !has_same_key(std::next(read)));
}

}  // namespace miftah
