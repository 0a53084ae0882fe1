#pragma once

#include "store/descriptor.hpp"

namespace miftah {

// Turns SIGINT, SIGTERM and SIGHUP into a readable descriptor, and makes SIGPIPE and SIGXFSZ plain errors.
class Signals {
 public:
  Signals();

  int descriptor() const { return descriptor_.get(); }
  bool take_stop_request() const;

 private:
  Descriptor descriptor_;
};

}  // namespace miftah
