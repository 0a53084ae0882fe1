#include "store/memory/chunk.hpp"

#include <sanitizer/asan_interface.h>
#include <sys/mman.h>

#include <utility>

namespace miftah {
namespace {

// Keeps a chunk that hovers around a boundary from being promoted again and again.
constexpr std::size_t kPromotionMargin = 64 * kKiB;

}  // namespace

Chunk::Chunk(Memory& memory, std::uint32_t slot_size, std::uint32_t capacity)
    : Keeper(memory),
      slot_size_(slot_size),
      capacity_(capacity),
      mapping_(::mmap(nullptr, mapped_bytes(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {
  if (mapping_ == MAP_FAILED) throw std::bad_alloc();
  ::madvise(mapping_, mapped_bytes(), MADV_NOHUGEPAGE);
  const auto address = reinterpret_cast<std::uintptr_t>(mapping_);
  base_ = static_cast<char*>(mapping_) + (round_up(address, alignment()) - address);
}

Chunk::~Chunk() {
  memory().give_back(used_, Memory::Use::Keys);
  ASAN_UNPOISON_MEMORY_REGION(base_, resident());
  ::munmap(mapping_, mapped_bytes());
}

std::size_t Chunk::alignment() const {
  return std::size_t{slot_size_} * capacity_ >= kHugePage ? kHugePage : page_;
}

std::size_t Chunk::mapped_bytes() const {
  return std::size_t{slot_size_} * capacity_ + alignment() - page_;
}

void Chunk::resize(std::uint32_t count) {
  const std::size_t before = std::size_t{slot_size_} * count_;
  const std::size_t after = std::size_t{slot_size_} * count;
  if (after < before) ASAN_POISON_MEMORY_REGION(base_ + after, before - after);  // before they can be trimmed
  if (round_up(after, page_) != used_) use_pages(round_up(after, page_));
  count_ = count;
  if (after > before) ASAN_UNPOISON_MEMORY_REGION(base_ + before, after - before);
}

void Chunk::use_pages(std::size_t used) {
  if (used > used_) memory().require(used - used_);
  const std::size_t now_resident = std::max(resident(), used);
  ASAN_POISON_MEMORY_REGION(base_ + resident(), now_resident - resident());
  memory().give_back(std::exchange(used_, used), Memory::Use::Keys);
  set_idle(now_resident - used);
  memory().book(used, Memory::Use::Keys);
}

void Chunk::trim() {
  if (used_ < huge_) {
    // Or the kernel would make the page huge again, and so fill what is returned here.
    const std::size_t still_huge = used_ & ~(kHugePage - 1);
    ::madvise(base_ + still_huge, huge_ - still_huge, MADV_NOHUGEPAGE);
    huge_ = still_huge;
  }
  ::madvise(base_ + used_, idle(), MADV_DONTNEED);
  ASAN_UNPOISON_MEMORY_REGION(base_ + used_, idle());
  set_idle(0);
}

bool Chunk::promotable() const {
  return used_ >= huge_ + kHugePage + (full() ? 0 : kPromotionMargin);
}

void Chunk::promote() {
  ::madvise(base_ + huge_, kHugePage, MADV_HUGEPAGE);
  ::madvise(base_ + huge_, kHugePage, kCollapseAdvice);
  huge_ += kHugePage;
}

}  // namespace miftah
