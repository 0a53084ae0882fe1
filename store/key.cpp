#include "store/key.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <functional>
#include <random>

namespace miftah {
namespace {

// XXH3 with a whole secret, drawn afresh by each process. A seed would only shift the public secret, under
// which some fixed sets of long keys collide. XXH3 is not cryptographic: it promises only that keys chosen
// without knowing the secret seldom collide, and a client that studies SCAN's order could learn which keys
// lie near each other. The index therefore does not depend on it for more than speed: see
// Index::prepare_for().
alignas(64) const auto kSecret = [] {
  std::array<std::random_device::result_type, XXH_SECRET_DEFAULT_SIZE / sizeof(unsigned)> secret{};
  std::random_device source;
  std::ranges::generate(secret, std::ref(source));
  return secret;
}();

}  // namespace

// The upper half is bent, so that keys lie twice as densely at one end of the index as at the other. Its
// segments then fill up and split one after another, not all at once, and it stays about 63% full at every
// size.
Hash hash_key(std::string_view bytes) {
  const std::uint64_t hash =
      XXH3_64bits_withSecret(bytes.data(), bytes.size(), kSecret.data(), sizeof kSecret);
  const std::uint64_t even = hash >> 32;
  return (2 * even + (even * even >> 32)) / 3 << 32 | static_cast<std::uint32_t>(hash);
}

}  // namespace miftah
