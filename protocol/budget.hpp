#pragma once

#include <functional>
#include <vector>

#include "store/store.hpp"

namespace miftah {

// How hard to try for memory when the budget is spent.
enum class Need {
  Optional,  // do without
  Reply,     // drop clients that hold more
  Request,   // the same, then evict for a large write
  Always,    // overdraw; for small, bounded amounts
};

// The memory that all clients' buffers share: whatever the store leaves of the limit.
class Budget {
 public:
  // From this size on a block is a mapping of its own, which free() returns to the kernel.
  static constexpr std::size_t kLargeBlock = 64 * kKiB;

  struct Block {
    char* bytes = nullptr;
    std::size_t size = 0;
  };

  explicit Budget(Store& store) : store_(store), memory_(store.memory()) {}
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget() { free_spares(); }

  // Books `extra` bytes for a client that already holds `held`.
  [[nodiscard]] bool take(std::size_t extra, std::size_t held, Need need);
  void give_back(std::size_t bytes) { memory_.buffers -= bytes; }

  // Grows the block to at least `size`, keeping its first `kept` bytes.
  [[nodiscard]] bool grow(Block& block, std::size_t size, std::size_t kept, Need need);
  void release(Block& block);
  // The caller books the difference.
  static void reallocate(Block& block, std::size_t size);

  // Drops clients until the buffers fit again, after the store has grown.
  void enforce();
  bool untidy() const { return !spares_.empty() || peak_ > memory_.buffers + kMiB; }
  void tidy();

  // Set by the reactor: frees the memory of the client that holds most, if that is more than `bytes`.
  std::function<bool(std::size_t bytes)> shed_holder_above = [](std::size_t /*bytes*/) { return false; };

 private:
  bool fits(std::size_t extra) const { return memory_.used() + extra <= memory_.limit; }
  void free_block(Block block);
  void free_spares();

  Store& store_;
  Memory& memory_;
  // Large blocks are reused for a moment, since a fresh one costs a fault for each page.
  std::vector<Block> spares_;
  std::size_t peak_ = 0;
};

}  // namespace miftah
