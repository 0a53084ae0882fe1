#pragma once

#include <array>
#include <random>
#include <string>
#include <vector>

#include "test/support/common.hpp"

namespace miftah::test {

// Seeded writes to a large collection of each type, to a copy of it, and to a small one. Every write is
// deterministic, so two servers that run the same ones hold the same.
class CollectionWriter {
 public:
  static constexpr size_t kTypes = 5;
  static constexpr std::array kDatabases{"1", "2"};

  // Where a large collection is now.
  struct Home {
    size_t database = 0;
    size_t name = 0;
    bool filled = false;
  };
  using Homes = std::array<Home, kTypes>;

  explicit CollectionWriter(uint32_t seed) : random_(seed) {}

  // One command or one transaction, as RESP. The first kTypes of them fill the large collections.
  std::string next_write(Homes& homes);

 private:
  using Commands = std::vector<Words>;

  Commands fill(size_t type, Home& home);
  Commands change_key(size_t type, Home& home);
  Words change_elements(size_t type, const std::string& key);
  std::string expand(const std::string& word);

  std::mt19937 random_;
};

}  // namespace miftah::test
