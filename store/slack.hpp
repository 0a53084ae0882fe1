#pragma once

#include <chrono>
#include <cstddef>
#include <list>

namespace miftah {

class Chunk;

// Emptied pages, which their chunks keep for a moment: faulting one in again costs several times as much as
// filling it.
struct Slack {
  struct Keeper {
    Chunk* chunk;
    std::chrono::steady_clock::time_point since;
  };

  // Returns one chunk's slack to the kernel. There must be a keeper.
  void return_oldest();

  std::size_t bytes = 0;
  std::list<Keeper> keepers;  // oldest first; each chunk adds and removes itself
};

}  // namespace miftah
