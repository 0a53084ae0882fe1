#pragma once

#include <algorithm>
#include <cstdint>

namespace miftah {

// How far the journal must get before a reply may be sent. Both are counts of bytes ever appended.
struct Ticket {
  Ticket& operator|=(const Ticket& other) {
    written = std::max(written, other.written);
    synced = std::max(synced, other.synced);
    return *this;
  }

  std::uint64_t written = 0;
  std::uint64_t synced = 0;
};
enum class Gate { Open, Wait, Lost };

}  // namespace miftah
