#pragma once

#include <cstdint>

#include "store/memory/memory.hpp"

namespace miftah {

// One mapping, filled from its start with slots of one size. Only the pages in use are resident.
//
//   | huge pages | small pages | idle pages | untouched address space |
//   0          huge_         used_
class Chunk : public Keeper {
 public:
  Chunk(Memory& memory, std::uint32_t slot_size, std::uint32_t capacity);
  ~Chunk() override;

  char* base() const { return base_; }
  std::uint32_t count() const { return count_; }
  bool full() const { return count_ == capacity_; }
  std::size_t resident() const { return used_ + idle(); }

  // Growing may throw NoRoom.
  void resize(std::uint32_t count);
  void trim() override;

  // Huge pages save a lookup its page-table walk. Only filled stretches become huge, so they waste nothing.
  // The kernel is not left to do it in its own time, since that stops the process for as long as promote().
  bool promotable() const;
  void promote();

 private:
  void use_pages(std::size_t used);
  std::size_t alignment() const;
  std::size_t mapped_bytes() const;

  std::uint32_t slot_size_;
  std::uint32_t capacity_;
  std::uint32_t count_ = 0;
  std::size_t page_ = page_bytes();
  void* mapping_;
  char* base_;
  std::size_t huge_ = 0;
  std::size_t used_ = 0;
};

}  // namespace miftah
