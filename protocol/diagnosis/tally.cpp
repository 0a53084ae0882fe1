#include "protocol/diagnosis/tally.hpp"

#include <algorithm>
#include <cctype>

namespace miftah {

// Scripts can make up codes, so neither their number nor their bytes are trusted.
void Tally::add_error(std::string_view code, std::uint64_t count) {
  constexpr std::size_t kMostCodes = 128;
  std::string name(code);
  std::ranges::replace_if(name, [](unsigned char byte) { return std::isalnum(byte) == 0; }, '_');
  errors_[errors_.size() < kMostCodes || errors_.contains(name) ? name : "ERRORSTATS_OVERFLOW"] += count;
}

void Tally::add(const Tally& other) {
  for (const std::uint16_t id : other.used_) {
    Row& sum = row(id);
    sum.calls += other[id].calls;
    sum.rejected += other[id].rejected;
    sum.failed += other[id].failed;
    sum.time += other[id].time;
  }
  for (const auto& [code, count] : other.errors_) add_error(code, count);
}

void Tally::clear() {
  for (const std::uint16_t id : used_) rows_[id] = {};
  used_.clear();
  errors_.clear();
}

}  // namespace miftah
