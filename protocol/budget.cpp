#include "protocol/budget.hpp"

#include <malloc.h>

#include <cstdlib>
#include <new>
#include <utility>

namespace miftah {
namespace {

constexpr std::size_t kMaxSpares = 64;
constexpr std::size_t kAlwaysAllowed = kKiB;

}  // namespace

bool Budget::take(std::size_t extra, std::size_t held, Need need) {
  while (!fits(extra) && need != Need::Always && held + extra > kAlwaysAllowed) {
    if (!spares_.empty()) {
      free_spares();
    } else if (need == Need::Optional) {
      return false;
    } else if (!shed_holder_above(held + extra)) {
      if (need != Need::Request || !store_.admit_request(held + extra, extra)) return false;
    }
  }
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
  if (block.size >= kLargeBlock && spares_.size() < kMaxSpares) {
    spares_.push_back(std::exchange(block, {}));
  } else {
    free_block(std::exchange(block, {}));
  }
}

void Budget::enforce() {
  while (!fits(0)) {
    free_spares();
    if (fits(0) || !shed_holder_above(kAlwaysAllowed)) return;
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

void Budget::free_spares() {
  for (const Block spare : spares_) free_block(spare);
  spares_.clear();
}

}  // namespace miftah
