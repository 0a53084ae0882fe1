#include "protocol/budget.hpp"

#include <malloc.h>

#include <cstdlib>
#include <new>
#include <utility>

namespace miftah {
namespace {

constexpr std::size_t kMaxSpares = 64;

}  // namespace

Budget::Budget(Store& store) : store_(store), memory_(store.memory()) {
  memory_.free_idle = [this] { return free_spares(); };
}

Budget::~Budget() {
  free_spares();
  memory_.free_idle = Memory().free_idle;
}

bool Budget::take(std::size_t extra, std::size_t held, Need need) {
  if (!store_.make_fit(extra, held, need)) return false;
  memory_.buffers += extra;
  peak_ = std::max(peak_, memory_.buffers);
  return true;
}

bool Budget::grow(Block& block, std::size_t size, std::size_t kept, Need need) {
  if (size >= kLargeBlock) {
    const auto spare =
        std::find_if(spares_.rbegin(), spares_.rend(), [&](Block b) { return b.size >= size; });
    if (spare != spares_.rend()) {
      const Block reused = *spare;
      spares_.erase(std::next(spare).base());
      put_bytes(reused.bytes, {block.bytes, kept});
      release(block);
      block = reused;
      return true;
    }
  }
  if (!take(size - block.size, block.size, need)) return false;
  reallocate(block, size);
  return true;
}

void Budget::reallocate(Block& block, std::size_t size) {
  auto* bytes = static_cast<char*>(std::realloc(block.bytes, size));
  if (bytes == nullptr) throw std::bad_alloc();
  block = {bytes, size};
}

void Budget::release(Block& block) {
  // A write that was handed a block larger than the reserve could find no room left for its record.
  if (block.size >= kLargeBlock && block.size <= memory_.reserve() && spares_.size() < kMaxSpares) {
    spares_.push_back(std::exchange(block, {}));
  } else {
    free_block(std::exchange(block, {}));
  }
}

void Budget::tidy() {
  free_spares();
  if (std::exchange(peak_, memory_.buffers) > memory_.buffers + kMiB) ::malloc_trim(0);
}

void Budget::free_block(Block block) {
  std::free(block.bytes);
  give_back(block.size);
}

bool Budget::free_spares() {
  const bool any = !spares_.empty();
  for (const Block spare : spares_) free_block(spare);
  spares_.clear();
  return any;
}

}  // namespace miftah
