#include "store/memory/memory.hpp"

#include <malloc.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "store/memory/pages.hpp"

// Tests define this in a preloaded library, to cause shortages at any point.
extern "C" [[gnu::weak]] bool miftah_allocation_fails();

namespace miftah {
namespace {

constexpr std::size_t kMallocOverhead = 16;

}  // namespace

// What free() keeps resident.
class Memory::FreedBlocks : public Keeper {
 public:
  using Keeper::Keeper;

  void reuse(std::size_t bytes) {
    bytes_ -= std::min(bytes_, bytes);
    report();
  }
  void add(std::size_t bytes) {
    bytes_ += bytes;
    report();
  }
  void trim() override {
    ::malloc_trim(0);
    reuse(bytes_);
  }

 private:
  // In coarse steps, so that the usual request changes nothing here.
  void report() { set_idle(bytes_ / kGrain * kGrain); }

  static constexpr std::size_t kGrain = 256 * kKiB;
  std::size_t bytes_ = 0;
};

void Keeper::set_idle(std::size_t bytes) {
  if (idle_ == 0 && bytes > 0) {
    since_ = std::chrono::steady_clock::now();
    older_ = std::exchange(memory_.newest_, this);
    newer_ = nullptr;
    (older_ != nullptr ? older_->newer_ : memory_.oldest_) = this;
  } else if (idle_ > 0 && bytes == 0) {
    (older_ != nullptr ? older_->newer_ : memory_.oldest_) = newer_;
    (newer_ != nullptr ? newer_->older_ : memory_.newest_) = older_;
  }
  memory_.idle_ += bytes - std::exchange(idle_, bytes);
}

Memory::Memory(std::size_t limit_bytes)
    : limit(limit_bytes),
      freed_(std::make_unique<FreedBlocks>(*this)),
      pages_(std::make_unique<Pages>(*this)) {}

Memory::~Memory() = default;

bool Memory::fits(std::size_t bytes) const {
  if (overdrawing_) return true;
  if (miftah_allocation_fails != nullptr && miftah_allocation_fails()) return false;
  return has_room(bytes) && (!spoken_for || bytes <= kSmallBooking);
}

void Memory::book(std::size_t bytes, Use use) {
  account(use) += bytes;
  peak = std::max(peak, used());
  while (oldest_ != nullptr && used() + idle_ + margin() > limit) oldest_->trim();
}

bool Memory::try_take(std::size_t bytes) {
  if (!fits(bytes)) return false;
  book(bytes);
  return true;
}

void* Memory::overdraw(std::size_t bytes) {
  void* block = std::malloc(bytes);
  if (block == nullptr) throw std::bad_alloc();
  if (bytes < kMappedBlock) freed_->reuse(bytes + kMallocOverhead);
  book(bytes + kMallocOverhead);
  return block;
}

void* Memory::allocate_for_keys(std::size_t bytes) {
  void* block = allocate(bytes);
  buffers_ -= bytes + kMallocOverhead;
  stored_ += bytes + kMallocOverhead;
  return block;
}

void Memory::deallocate_for_keys(void* block, std::size_t bytes) {
  stored_ -= bytes + kMallocOverhead;
  buffers_ += bytes + kMallocOverhead;
  deallocate(block, bytes);
}

void* Memory::do_allocate(std::size_t bytes, std::size_t /*alignment*/) {
  require(bytes + kMallocOverhead);
  return overdraw(bytes);
}

void Memory::do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) {
  std::free(block);
  give_back(bytes + kMallocOverhead);
  if (bytes < kMappedBlock) freed_->add(bytes + kMallocOverhead);
}

std::size_t page_bytes() {
  static const auto bytes = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  return bytes;
}

}  // namespace miftah
