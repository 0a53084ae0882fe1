#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <string>

namespace miftah::test {

// The seed of the random tests, which --rand-seed changes.
inline uint32_t seed() {
  return doctest::getContextOptions()->rand_seed + 1;
}

// For INFO, so that a failure prints it.
inline std::string how_to_repeat() {
  return "to repeat, run this test case with --rand-seed=" + std::to_string(seed() - 1);
}

}  // namespace miftah::test
