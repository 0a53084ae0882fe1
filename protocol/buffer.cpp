#include "protocol/buffer.hpp"

#include <cstring>
#include <utility>

namespace miftah {

bool Buffer::append(std::string_view bytes, Need need) {
  if (!reserve(bytes.size(), need)) return false;
  extend_to(put_bytes(end(), bytes));
  return true;
}

void Buffer::consume(std::size_t bytes) {
  begin_ += bytes;
  if (empty()) begin_ = end_ = 0;
}

void Buffer::release() {
  if (block_.size > 0) budget_.release(block_);
  begin_ = end_ = 0;
}

void Buffer::renew(std::size_t capacity) {
  release();
  std::ignore = budget_.take(capacity, 0, Need::Always);
  Budget::reallocate(block_, capacity);
}

bool Buffer::shrink() {
  const std::size_t enough = size() + size() / 4 + Budget::kLargeBlock;
  if (capacity() <= enough) return false;
  move_to_front();
  budget_.give_back(capacity() - (size() + 1));
  Budget::reallocate(block_, size() + 1);
  return true;
}

void Buffer::swap(Buffer& other) noexcept {
  std::swap(block_, other.block_);
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
}

bool Buffer::grow(std::size_t bytes, Need need) {
  if (begin_ > size() / 4) move_to_front();  // often enough to bound the waste, seldom enough to stay linear
  if (room() >= bytes) return true;
  // A large block is remapped, not copied, so it can afford small steps.
  const std::size_t step = capacity() < kMiB ? capacity() : capacity() / 16;
  return budget_.grow(block_, std::max(end_ + bytes, capacity() + step), end_, need);
}

void Buffer::move_to_front() {
  std::memmove(block_.bytes, block_.bytes + begin_, size());
  end_ -= std::exchange(begin_, 0);
}

}  // namespace miftah
