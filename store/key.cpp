#include "store/key.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <random>

namespace miftah {
namespace {

const std::uint64_t kSeed = [] {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}();

}  // namespace

// The upper half is bent, so that keys lie twice as densely at one end of the index as at the other. Its
// segments then fill up and split one after another, not all at once, and it stays about 63% full at every
// size.
Hash hash_key(std::string_view bytes) {
  const std::uint64_t hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), kSeed);
  const std::uint64_t even = hash >> 32;
  return (2 * even + (even * even >> 32)) / 3 << 32 | static_cast<std::uint32_t>(hash);
}

}  // namespace miftah
