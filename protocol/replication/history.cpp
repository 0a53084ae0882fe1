#include "protocol/replication/history.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <sstream>

namespace miftah {
namespace {

constexpr std::size_t kRememberedEras = 32;

}  // namespace

std::string random_id() {
  std::random_device source;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source(), source());
}

History History::parse(std::string_view text) {
  History history;
  std::istringstream words{std::string(text)};
  for (Era era; words >> era.id >> era.end;) history.eras_.push_back(era);
  return history;
}

std::string History::text() const {
  std::string words;
  for (const Era& era : eras_) words += fmt::format("{} {} ", era.id, era.end);
  return words;
}

void History::begin_era(std::uint64_t offset) {
  const auto last = std::ranges::lower_bound(eras_, offset, {}, &Era::end);
  if (last != eras_.end()) {
    last->end = offset;
    eras_.erase(last + 1, eras_.end());
  }
  if (eras_.size() == kRememberedEras) eras_.erase(eras_.begin());
  eras_.push_back({random_id()});
}

std::string_view History::era_at(std::uint64_t offset) const {
  const auto era = std::ranges::lower_bound(eras_, offset, {}, &Era::end);
  return era == eras_.end() ? std::string_view() : era->id;
}

std::optional<std::uint64_t> History::end_of(std::string_view era) const {
  const auto found = std::ranges::find(eras_, era, &Era::id);
  return found == eras_.end() ? std::nullopt : std::optional(found->end);
}

}  // namespace miftah
