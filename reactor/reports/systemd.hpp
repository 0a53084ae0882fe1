#pragma once

#include <string_view>

namespace miftah {

// Sends lines of sd_notify(3), such as "READY=1", if a service manager has asked for them. This is one
// datagram, and libsystemd would cost about a megabyte of memory.
void tell_systemd(std::string_view state);

}  // namespace miftah
