#pragma once

#include <functional>
#include <vector>

#include "store/store.hpp"

namespace miftah {

// The memory that all clients' buffers share: whatever the store leaves of the limit.
class Budget {
 public:
  // From this size on a block is a mapping of its own, which free() returns to the kernel.
  static constexpr std::size_t kLargeBlock = 64 * kKiB;

  struct Block {
    char* bytes = nullptr;
    std::size_t size = 0;
  };

  explicit Budget(Store& store);
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;
  ~Budget();

  // Books `extra` bytes for a client that already holds `held`.
  [[nodiscard]] bool take(std::size_t extra, std::size_t held, Need need);
  void give_back(std::size_t bytes) { memory_.buffers -= bytes; }

  // Grows the block to at least `size`, keeping its first `kept` bytes.
  [[nodiscard]] bool grow(Block& block, std::size_t size, std::size_t kept, Need need);
  void release(Block& block);
  // The caller books the difference.
  static void reallocate(Block& block, std::size_t size);

  // Makes up for whatever was overdrawn.
  void enforce() { std::ignore = store_.make_fit(0, 0, Need::Records); }
  bool untidy() const { return !spares_.empty() || peak_ > memory_.buffers + kMiB; }
  void tidy();

 private:
  void free_block(Block block);
  bool free_spares();

  Store& store_;
  Memory& memory_;
  // Large blocks are reused for a moment, since a fresh one costs a fault for each page.
  std::vector<Block> spares_;
  std::size_t peak_ = 0;
};

}  // namespace miftah
