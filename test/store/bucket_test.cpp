#include "store/index/bucket.hpp"

#include <doctest/doctest.h>

#include <random>

#include "test/support/seed.hpp"

namespace miftah::test {

TEST_CASE("a bucket finds a tag in any set of slots, and not in the bytes that follow them") {
  for (const std::uint8_t tag : std::array<std::uint8_t, 5>{0x00, 0x01, 0x7F, 0x80, 0xFF}) {
    Bucket bucket{};
    bucket.heats.fill(tag);
    bucket.overflow = tag;
    for (unsigned slots = 0; slots <= Bucket::kAllSlots; ++slots) {
      for (unsigned i = 0; i < Bucket::kSlots; ++i) {
        bucket.tags[i] = static_cast<std::uint8_t>((slots >> i & 1U) != 0 ? tag : tag ^ (1U << i % 8));
      }
      REQUIRE(bucket.match(tag) == slots);
      REQUIRE(bucket.match_scalar(tag) == slots);
    }
  }
}

TEST_CASE("the vector and scalar matches agree on every tag in random buckets") {
  INFO(how_to_repeat());
  std::mt19937 random(seed());
  for (int round = 0; round < 200; ++round) {
    Bucket bucket{};
    for (std::uint8_t& tag : bucket.tags) tag = static_cast<std::uint8_t>(random());
    for (std::uint8_t& heat : bucket.heats) heat = static_cast<std::uint8_t>(random());
    bucket.overflow = static_cast<std::uint8_t>(random());
    for (unsigned value = 0; value <= UINT8_MAX; ++value) {
      const auto tag = static_cast<std::uint8_t>(value);
      REQUIRE(bucket.match(tag) == bucket.match_scalar(tag));
    }
  }
}

}  // namespace miftah::test
