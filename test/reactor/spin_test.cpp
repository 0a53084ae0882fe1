#include "reactor/spin.hpp"

#include <doctest/doctest.h>

namespace miftah::test {
namespace {

int tries_in(Spin& spin, int turns, bool found) {
  int tries = 0;
  for (int turn = 0; turn < turns; ++turn) {
    if (!spin.is_worth_trying(1)) continue;
    ++tries;
    spin.note(found);
  }
  return tries;
}

}  // namespace

TEST_CASE(
    "polling follows only turns that served little, all but stops while it finds nothing, and comes back") {
  Spin spin;
  CHECK_FALSE(spin.is_worth_trying(0));
  CHECK_FALSE(spin.is_worth_trying(64));
  CHECK(tries_in(spin, 1000, true) == 1000);
  CHECK(tries_in(spin, 10'000, false) < 25);
  CHECK(tries_in(spin, 10'000, true) > 8900);
}

}  // namespace miftah::test
