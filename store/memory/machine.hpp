#pragma once

#include <cstddef>

namespace miftah {

// What the kernel says that this process has resident.
std::size_t resident_bytes();
// The machine's memory, or its cgroup's limit if that is lower.
std::size_t machine_bytes();

}  // namespace miftah
