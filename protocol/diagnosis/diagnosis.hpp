#pragma once

#include "protocol/call.hpp"

namespace miftah {

// The door to all that tells an operator what clients do.
class Diagnosis {
 public:
  explicit Diagnosis(Service& service) : service_(service) {}

  void reset_statistics() { service_.statistics.work = {}; }

 private:
  Service& service_;
};

}  // namespace miftah
