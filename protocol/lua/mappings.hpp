#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>

#include "store/memory/memory.hpp"

namespace miftah {

// The address space under an Arena. All of it lies below 2^47, as LuaJIT's pointers must, and the part that
// may be touched is booked in Memory. A call that throws has changed nothing.
class Mappings {
 public:
  // Sizes are multiples of this, which is a whole number of pages on every architecture.
  static constexpr std::size_t kStep = 64 * kKiB;

  // Hears of each growth beforehand, and may throw to refuse it.
  using Consent = std::function<void(std::size_t more_bytes)>;

  Mappings(Memory& memory, Consent consent) : memory_(memory), consent_(std::move(consent)) {}
  Mappings(const Mappings&) = delete;
  Mappings& operator=(const Mappings&) = delete;
  ~Mappings();

  // Only the first `usable` bytes may be touched.
  char* map(std::size_t size, std::size_t usable);
  void use_more(char* start, std::size_t bytes);
  // For a mapping that is usable whole. It may move, but its pages are not copied.
  char* resize(char* start, std::size_t size);
  void unmap(char* start);

  std::size_t booked() const { return booked_; }

 private:
  struct Extent {
    std::size_t size;
    std::size_t usable;
  };

  char* place(std::size_t size);
  void book(std::size_t bytes);
  void give_back(std::size_t bytes);

  Memory& memory_;
  Consent consent_;
  std::map<char*, Extent> extents_;
  std::size_t booked_ = 0;
  std::uintptr_t next_address_ = 0;
};

}  // namespace miftah
