#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace miftah {

// Forty hexadecimal digits.
std::string random_id();

// Says whose stream an offset counts in. A crash or a restored backup can make a primary write other changes
// at offsets that it has used, so each start as a primary begins a new era, which names those before it.
class History {
 public:
  History() = default;
  static History parse(std::string_view text);
  std::string text() const;

  bool empty() const { return eras_.empty(); }
  // The present era ends at the offset.
  void begin_era(std::uint64_t offset);
  // The earliest era that leads up to the offset, which is the one that most others will know.
  std::string_view era_at(std::uint64_t offset) const;
  // None if the era is no part of this history. The present one has no end.
  std::optional<std::uint64_t> end_of(std::string_view era) const;

 private:
  struct Era {
    std::string id;
    std::uint64_t end = UINT64_MAX;
  };

  std::vector<Era> eras_;  // oldest first
};

}  // namespace miftah
