#pragma once

#include <string_view>

#include "store/memory/blob.hpp"

namespace miftah {

// A queue of bytes, booked in the ledger. A large one lies in a Blob, which the store may adopt as a value.
//
//   | consumed | content | room |
//   0        begin_     end_   capacity_
class Buffer {
 public:
  // Overdrawing is for small amounts that cannot be refused, such as the replies to commands that have run.
  enum class Booking { Ask, Overdraw };

  explicit Buffer(Memory& memory) : memory_(memory) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { release(); }

  std::string_view view() const { return {bytes_ + begin_, size()}; }
  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return end_ == begin_; }
  std::size_t capacity() const { return capacity_; }
  const Blob& blob() const { return blob_; }
  Memory& memory() const { return memory_; }

  // To write in place: reserve(), fill from end(), then extend_to(). What asks may throw NoRoom.
  void reserve(std::size_t bytes, Booking booking = Booking::Ask) {
    if (room() < bytes) grow(bytes, booking);
  }
  // For content whose final size is known, so that no room is left over.
  void reserve_in_all(std::size_t total, Booking booking = Booking::Ask);
  std::size_t room() const { return capacity_ - end_; }
  char* end() const { return bytes_ + end_; }
  void extend_to(const char* end) {
    end_ = end - bytes_;  // NOLINT(clang-analyzer-core.NullPointerArithm): if one is null, both are
  }
  void append(std::string_view bytes, Booking booking = Booking::Ask);

  void consume(std::size_t bytes);
  void truncate(std::size_t size) { end_ = begin_ + size; }
  // Empties it and gives its memory back.
  void release();
  void swap(Buffer& other) noexcept;

 private:
  void grow(std::size_t bytes, Booking booking);
  void set_capacity(std::size_t capacity, Booking booking, bool own_arena);
  void move_to_front();

  Memory& memory_;
  Blob blob_;
  char* bytes_ = nullptr;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace miftah
