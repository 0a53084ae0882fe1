#pragma once

#include <cstdint>
#include <optional>

#include "store/memory.hpp"

namespace miftah {

// One mapping, filled from its start with slots of one size. Only the pages in use are resident.
//
//   | huge pages | small pages | slack | untouched address space |
//   0          huge_         used_  resident_
class Chunk {
 public:
  Chunk(Memory& memory, std::uint32_t slot_size, std::uint32_t capacity);
  Chunk(const Chunk&) = delete;
  Chunk& operator=(const Chunk&) = delete;
  ~Chunk();

  char* base() const { return base_; }
  std::uint32_t count() const { return count_; }
  bool full() const { return count_ == capacity_; }
  std::size_t resident() const { return resident_; }
  std::size_t slack() const { return resident_ - used_; }

  void resize(std::uint32_t count);
  // Returns the slack to the kernel.
  void trim();

  // Huge pages save a lookup its page-table walk. Only filled stretches become huge, so they waste nothing.
  // The kernel is not left to do it in its own time, since that stops the process for as long as promote().
  bool promotable() const;
  void promote();

 private:
  std::size_t mapped_bytes() const;
  void forget_slack();

  Memory& memory_;
  std::uint32_t slot_size_;
  std::uint32_t capacity_;
  std::uint32_t count_ = 0;
  void* mapping_;
  char* base_;
  std::size_t huge_ = 0;
  std::size_t used_ = 0;
  std::size_t resident_ = 0;
  std::optional<std::list<Slack::Keeper>::iterator> keeper_;
};

}  // namespace miftah
