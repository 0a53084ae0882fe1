#include "protocol/lua/mappings.hpp"

#include <sys/mman.h>

#include <random>

namespace miftah {
namespace {

constexpr std::uintptr_t kAddressLimit = std::uintptr_t{1} << 47;
constexpr std::uintptr_t kLowestHint = kAddressLimit / 4;
constexpr std::uintptr_t kHighestHint = kAddressLimit / 2;
constexpr int kPlacesToTry = 16;

std::uintptr_t random_hint() {
  static std::mt19937_64 random(std::random_device{}());
  return std::uniform_int_distribution(kLowestHint, kHighestHint)(random) & ~(Mappings::kStep - 1);
}

}  // namespace

Mappings::~Mappings() {
  while (!extents_.empty()) unmap(extents_.begin()->first);
}

char* Mappings::map(std::size_t size, std::size_t usable) {
  book(usable);
  char* start = place(size);
  if (start == nullptr) {
    give_back(usable);
    throw NoRoom(usable);
  }
  ::madvise(start, size, MADV_NOHUGEPAGE);  // a huge page would make more resident than is booked
  extents_[start] = {.size = size, .usable = usable};
  return start;
}

void Mappings::use_more(char* start, std::size_t bytes) {
  book(bytes);
  extents_.at(start).usable += bytes;
}

char* Mappings::resize(char* start, std::size_t size) {
  Extent& extent = extents_.at(start);
  if (size <= extent.size) {
    if (size == extent.size || ::munmap(start + size, extent.size - size) != 0) return start;
    give_back(extent.size - size);
    extent = {.size = size, .usable = size};
    return start;
  }
  const std::size_t growth = size - extent.size;
  char* target = map(size, growth);  // left to itself, mremap may choose an address that is too high
  if (::mremap(start, extent.size, size, MREMAP_MAYMOVE | MREMAP_FIXED, target) == MAP_FAILED) {
    unmap(target);
    throw NoRoom(growth);
  }
  extents_.at(target).usable = size;
  extents_.erase(start);
  return target;
}

void Mappings::unmap(char* start) {
  const Extent extent = extents_.extract(start).mapped();
  ::munmap(start, extent.size);
  give_back(extent.usable);
}

// The kernel follows a hint if that place is free. Otherwise it chooses, and on arm64 it chooses too high.
char* Mappings::place(std::size_t size) {
  for (int tries = 0; tries < kPlacesToTry; ++tries) {
    if (next_address_ < kLowestHint || next_address_ > kHighestHint) next_address_ = random_hint();
    void* hint = reinterpret_cast<void*>(next_address_);  // NOLINT(performance-no-int-to-ptr)
    void* start = ::mmap(hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) break;
    next_address_ = reinterpret_cast<std::uintptr_t>(start) + size;
    if (next_address_ <= kAddressLimit) return static_cast<char*>(start);
    ::munmap(start, size);
  }
  return nullptr;
}

void Mappings::book(std::size_t bytes) {
  consent_(bytes);
  memory_.take(bytes);
  booked_ += bytes;
}

void Mappings::give_back(std::size_t bytes) {
  memory_.give_back(bytes);
  booked_ -= bytes;
}

}  // namespace miftah
