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

Hash hash_key(std::string_view bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), kSeed);
}

}  // namespace miftah
