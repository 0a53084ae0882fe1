#pragma once

#include <doctest/doctest.h>

#include <string>
#include <string_view>

#include "test/support/common.hpp"

namespace miftah::test {

// `CHECK(text == Has{"part"})` prints both sides when it fails, which `CHECK(contains(...))` would not.
struct Has {
  std::string part;

  friend bool operator==(std::string_view text, const Has& has) { return contains(text, has.part); }
  friend std::ostream& operator<<(std::ostream& out, const Has& has) {
    return out << "..." << has.part << "...";
  }
};

struct Starts {
  std::string prefix;

  friend bool operator==(std::string_view text, const Starts& with) { return text.starts_with(with.prefix); }
  friend std::ostream& operator<<(std::ostream& out, const Starts& with) {
    return out << with.prefix << "...";
  }
};

}  // namespace miftah::test
