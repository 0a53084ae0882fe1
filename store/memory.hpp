#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>

#include "store/holders.hpp"
#include "store/key.hpp"
#include "store/slack.hpp"

namespace miftah {

// What memory is wanted for, which decides who gives way when there is none. See Store::make_fit().
enum class Need {
  Optional,  // nobody: it takes only what is idle
  Reply,     // for a reply, or a request that is no write
  Write,     // for a write that is still arriving
  Records,   // for a write that is being stored
  Always,    // nobody: it overdraws, so it is for small, bounded amounts
};

// The ledger behind --maxmemory. Whatever can grow with the clients' input is booked here.
//
//   | fixed | stored ->                        ceiling | reserve           <- buffers |  limit
//
// Keys may grow up to the ceiling. Buffers may use whatever is left, but give way to keys.
struct Memory {
  std::size_t used() const { return fixed + stored + buffers; }
  std::size_t spare() const { return limit - std::min(limit, used()); }
  bool fits(std::size_t bytes) const {
    return used() + bytes + std::max(slack.bytes, unbooked_slack()) <= limit + unbooked_slack();
  }
  // Frees slack and idle buffers, as far as `bytes` need it, and says whether they then fit.
  bool free_idle_for(std::size_t bytes);
  // The same, and then the unused room in clients' buffers.
  bool squeeze_for(std::size_t bytes);

  // This much slack lies outside the limit, so that even a full store reuses what it evicts.
  std::size_t unbooked_slack() const { return std::min(limit / 64, 4 * kMiB); }
  std::size_t most_slack() const { return unbooked_slack() + std::min(stored / 4, spare()); }

  // The reserve always has room for a copy of the largest record, be it one of `record` bytes yet to come.
  std::size_t reserve(std::size_t record = 0) const {
    const std::size_t copy = std::max(largest, record);
    return std::max(limit / 8, copy + copy / 8 + kMiB);
  }
  std::size_t ceiling(std::size_t record = 0) const {
    return limit - std::min(limit, fixed + reserve(record));
  }

  std::size_t limit = std::numeric_limits<std::size_t>::max() / 4;
  std::size_t fixed = 0;    // the program itself
  std::size_t stored = 0;   // pages that hold records or the index
  std::size_t buffers = 0;  // connections, requests, replies, transactions and scripts
  std::size_t largest = 0;  // the largest record
  bool largest_may_be_gone = false;
  Slack slack;

  // Set by those who own the buffers. The first two say whether they freed anything.
  std::function<bool()> free_idle = [] { return false; };
  std::function<bool()> shrink_buffers = [] { return false; };
  std::function<std::vector<Holder>()> list_holders = [] { return std::vector<Holder>(); };
};

// What the kernel says that this process has resident.
std::size_t resident_bytes();
// The machine's memory, or its cgroup's limit if that is lower.
std::size_t machine_bytes();

}  // namespace miftah
