#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>

#include "store/key.hpp"

namespace miftah {

// The ledger behind --maxmemory. Whatever can grow with the clients' input is booked here.
//
//   | fixed | stored ->                        ceiling | reserve           <- buffers |  limit
//
// Keys may grow up to the ceiling. Buffers may use whatever is left, but give way to keys.
struct Memory {
  std::size_t limit = std::numeric_limits<std::size_t>::max() / 4;
  std::size_t fixed = 0;    // the program itself, and the buffers that it always has
  std::size_t stored = 0;   // pages that hold records or the index
  std::size_t slack = 0;    // emptied pages, kept briefly for reuse; outside the limit, but bounded
  std::size_t buffers = 0;  // connections, requests, replies, transactions and scripts
  std::size_t largest = 0;  // the largest record
  bool largest_may_be_gone = false;
  std::size_t request = 0;  // the running request, which cannot give way

  std::size_t used() const { return fixed + stored + buffers; }
  std::size_t spare() const { return limit - std::min(limit, used()); }
  std::size_t usual_reserve() const { return limit / 8; }
  std::size_t slack_limit() const { return std::min(limit / 64, 4 * kMiB); }

  // The reserve always has room for a copy of the largest record, be it one of `record` bytes yet to come.
  std::size_t ceiling(std::size_t record = 0) const {
    const std::size_t copy = std::max({largest, record, request});
    const std::size_t reserve = std::max(usual_reserve(), copy + copy / 8 + kMiB);
    return limit - std::min(limit, fixed + reserve);
  }
};

// What the kernel says that this process has resident.
std::size_t resident_bytes();
// The machine's memory, or its cgroup's limit if that is lower.
std::size_t machine_bytes();

}  // namespace miftah
