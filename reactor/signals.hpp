#pragma once

#include "store/descriptor.hpp"

namespace miftah {

// Turns SIGINT, SIGTERM and SIGHUP into a readable descriptor, and makes SIGPIPE and SIGXFSZ plain errors.
class Signals {
 public:
  Signals();

  int descriptor() const { return descriptor_.get(); }
  bool take_stop_request() const;
  // Whether take_stop_request() has met a SIGHUP since this was last called.
  bool take_reload_request() const { return std::exchange(wants_reload_, false); }

 private:
  Descriptor descriptor_;
  mutable bool wants_reload_ = false;
};

}  // namespace miftah
