#include "store/chunk.hpp"

#include <linux/mman.h>
#include <sanitizer/asan_interface.h>
#include <sys/mman.h>
#include <unistd.h>

#include <new>

namespace miftah {
namespace {

constexpr std::size_t kHugePage = 2 * kMiB;
// Keeps a chunk that hovers around a boundary from being promoted again and again.
constexpr std::size_t kPromotionMargin = 64 * kKiB;
const std::size_t kPage = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));

std::size_t round_up(std::size_t size, std::size_t power_of_two) {
  return (size + power_of_two - 1) & ~(power_of_two - 1);
}

}  // namespace

void Slack::return_oldest() {
  keepers.front().chunk->trim();
}

Chunk::Chunk(Memory& memory, std::uint32_t slot_size, std::uint32_t capacity)
    : memory_(memory),
      slot_size_(slot_size),
      capacity_(capacity),
      mapping_(::mmap(nullptr, mapped_bytes(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  ::madvise(mapping_, mapped_bytes(), MADV_NOHUGEPAGE);
  const auto address = reinterpret_cast<std::uintptr_t>(mapping_);
  base_ = static_cast<char*>(mapping_) + (round_up(address, kHugePage) - address);
}

Chunk::~Chunk() {
  resize(0);
  forget_slack();
  ASAN_UNPOISON_MEMORY_REGION(base_, resident_);
  ::munmap(mapping_, mapped_bytes());
}

std::size_t Chunk::mapped_bytes() const {
  return std::size_t{slot_size_} * capacity_ + kHugePage;
}

void Chunk::resize(std::uint32_t count) {
  const std::size_t before = std::size_t{slot_size_} * count_;
  const std::size_t after = std::size_t{slot_size_} * count;
  count_ = count;
  if (const std::size_t used = round_up(after, kPage); used != used_) {
    const std::size_t resident = std::max(resident_, used);
    ASAN_POISON_MEMORY_REGION(base_ + resident_, resident - resident_);
    memory_.stored += used - used_;
    memory_.slack.bytes += (resident - used) - slack();
    used_ = used;
    resident_ = resident;
    if (slack() > 0 && !keeper_) {
      auto& keepers = memory_.slack.keepers;
      keeper_ = keepers.insert(keepers.end(), {this, std::chrono::steady_clock::now()});
    }
  }
  if (after > before) ASAN_UNPOISON_MEMORY_REGION(base_ + before, after - before);
  if (after < before) ASAN_POISON_MEMORY_REGION(base_ + after, before - after);
}

void Chunk::forget_slack() {
  memory_.slack.bytes -= slack();
  if (keeper_) memory_.slack.keepers.erase(*keeper_);
  keeper_.reset();
}

void Chunk::trim() {
  forget_slack();
  if (slack() == 0) return;
  if (used_ < huge_) {
    // Or the kernel would make the page huge again, and so fill what is returned here.
    const std::size_t still_huge = used_ & ~(kHugePage - 1);
    ::madvise(base_ + still_huge, huge_ - still_huge, MADV_NOHUGEPAGE);
    huge_ = still_huge;
  }
  ::madvise(base_ + used_, slack(), MADV_DONTNEED);
  ASAN_UNPOISON_MEMORY_REGION(base_ + used_, slack());
  resident_ = used_;
}

bool Chunk::promotable() const {
  return used_ >= huge_ + kHugePage + kPromotionMargin;
}

void Chunk::promote() {
  ::madvise(base_ + huge_, kHugePage, MADV_HUGEPAGE);
  ::madvise(base_ + huge_, kHugePage, MADV_COLLAPSE);
  huge_ += kHugePage;
}

}  // namespace miftah
