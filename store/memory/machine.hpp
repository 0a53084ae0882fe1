#pragma once

#include <cstddef>

namespace miftah {

// What the kernel says that this process has resident.
std::size_t resident_bytes();
// The kernel makes a page huge on request even where the administrator has said never, so this must be asked.
bool allows_huge_pages(const char* setting = "/sys/kernel/mm/transparent_hugepage/enabled");
// The machine's memory, or what the limits on this process or its cgroup leave of it.
std::size_t machine_bytes();

// Lets go of the pages of code that only starting needed. Those that are needed again come back by
// themselves.
void release_start_up_code();

}  // namespace miftah
