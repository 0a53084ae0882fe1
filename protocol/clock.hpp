#pragma once

#include <chrono>

#include "store/store.hpp"

namespace miftah {

std::chrono::microseconds wall_time();
// It never steps, and goes on while the machine sleeps.
std::chrono::microseconds time_since_boot();

// The time that deadlines are kept in. It starts from the wall clock but does not follow its steps, so a
// correction of the time ends no lock early. The store notes how far apart the two are.
class ServerClock {
 public:
  explicit ServerClock(Store& store);

  std::chrono::microseconds now() const { return source() + base_; }
  // What to add to a time by the wall clock, in milliseconds.
  std::int64_t offset() const { return offset_.count(); }
  // Once a turn.
  void notice_steps();
  // To a primary's time, unless that is about the same.
  void set(Millis time);

  std::chrono::microseconds (*source)() = time_since_boot;

 private:
  Store& store_;
  std::chrono::milliseconds offset_;
  std::chrono::microseconds base_;
};

}  // namespace miftah
