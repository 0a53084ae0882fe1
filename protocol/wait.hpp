#pragma once

#include <cstddef>

namespace miftah {

// What a request keeps while it has no answer yet. The request stays at the front of its client's input, and
// is run again: at the next turn, or if it is asleep, once woken. The wait ends with the first run that does
// not say that it goes on. Transactions and scripts never wait.
struct Wait {
  virtual ~Wait() = default;
  // Of a reply that it is building.
  virtual std::size_t bytes() const { return 0; }

  bool goes_on = true;
  bool asleep = false;
};

}  // namespace miftah
