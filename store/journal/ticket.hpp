#pragma once

#include <algorithm>
#include <cstdint>

namespace miftah {

// How far the journal and the replicas must get before a reply may be sent. The journal counts the bytes ever
// appended.
struct Ticket {
  Ticket& operator|=(const Ticket& other) {
    written = std::max(written, other.written);
    synced = std::max(synced, other.synced);
    replicated = std::max(replicated, other.replicated);
    return *this;
  }

  std::uint64_t written = 0;
  std::uint64_t synced = 0;
  std::uint64_t replicated = 0;  // an offset in the stream that replicas follow
};
enum class Gate { Open, Wait, Lost };

}  // namespace miftah
