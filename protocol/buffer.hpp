#pragma once

#include <string_view>

#include "protocol/budget.hpp"

namespace miftah {

// A queue of bytes, paid for from the shared budget.
//
//   | consumed | content | room |
//   0        begin_     end_   block_.size
class Buffer {
 public:
  explicit Buffer(Budget& budget) : budget_(budget) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { release(); }

  std::string_view view() const { return {block_.bytes + begin_, size()}; }
  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return end_ == begin_; }
  std::size_t capacity() const { return block_.size; }

  // To write in place: reserve(), fill from end(), then extend_to().
  [[nodiscard]] bool reserve(std::size_t bytes, Need need) { return room() >= bytes || grow(bytes, need); }
  std::size_t room() const { return block_.size - end_; }
  char* end() const { return block_.bytes + end_; }
  void extend_to(const char* end) { end_ = end - block_.bytes; }
  [[nodiscard]] bool append(std::string_view bytes, Need need);

  void consume(std::size_t bytes);
  void truncate(std::size_t size) { end_ = begin_ + size; }
  // Empties it and gives its memory back.
  void release();
  // Empties it and gives it exactly this capacity, whatever the budget.
  void renew(std::size_t capacity);
  // Gives back the room of a buffer that is mostly room. False if it is not.
  bool shrink();
  void swap(Buffer& other) noexcept;

 private:
  bool grow(std::size_t bytes, Need need);
  void move_to_front();

  Budget& budget_;
  Budget::Block block_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace miftah
