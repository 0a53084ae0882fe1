#pragma once

#include "store/memory/memory.hpp"

namespace miftah::tls {

// While it lasts, OpenSSL's memory is booked as Memory::fixed, like the rest of an idle connection. There can
// be only one, made before any other use of OpenSSL.
class Booking {
 public:
  explicit Booking(Memory& memory);
  Booking(const Booking&) = delete;
  Booking& operator=(const Booking&) = delete;
  ~Booking();
};

}  // namespace miftah::tls
