#pragma once

#include <vector>

#include "reactor/address.hpp"
#include "store/descriptor.hpp"

namespace miftah {

class Listener {
 public:
  // Throws std::system_error if it cannot listen there.
  explicit Listener(const Address& address);
  Listener(Listener&&) = default;
  ~Listener();

  int descriptor() const { return socket_.get(); }
  Address address() const { return Address::local_end(descriptor()); }
  // An empty Descriptor leaves the cause in errno.
  Descriptor accept() const;

  bool readable = true;

 private:
  Descriptor socket_;
};

// Listens on all the addresses at one port, which is a free one if `port` is 0. With `ipv6_optional`, an IPv6
// address that this machine lacks is left out.
std::vector<Listener> listen_on(std::vector<Address> addresses, std::uint16_t port, bool ipv6_optional);

}  // namespace miftah
