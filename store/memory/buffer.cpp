#include "store/memory/buffer.hpp"

#include "store/bytes.hpp"

namespace miftah {
namespace {

// A buffer that keeps growing past this size gets an arena to itself, so that it is never copied again.
constexpr std::size_t kLastCopy = kMiB;

}  // namespace

void Buffer::reserve_in_all(std::size_t total, Booking booking) {
  if (size() + room() < total) move_to_front();
  if (capacity_ < total) set_capacity(total, booking, false);
}

void Buffer::append(std::string_view bytes, Booking booking) {
  reserve(bytes.size(), booking);
  extend_to(put_bytes(end(), bytes));
}

void Buffer::consume(std::size_t bytes) {
  begin_ += bytes;
  if (empty()) begin_ = end_ = 0;
}

void Buffer::release() {
  if (!blob_ && bytes_ != nullptr) memory_.deallocate(bytes_, capacity_);
  blob_ = {};
  bytes_ = nullptr;
  begin_ = end_ = capacity_ = 0;
}

void Buffer::swap(Buffer& other) noexcept {
  std::swap(blob_, other.blob_);
  std::swap(bytes_, other.bytes_);
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
  std::swap(capacity_, other.capacity_);
}

void Buffer::grow(std::size_t bytes, Booking booking) {
  if (begin_ > size() / 4) move_to_front();  // often enough to bound the waste, seldom enough to stay linear
  if (room() >= bytes) return;
  // A blob is seldom copied to grow, so it can afford small steps.
  const std::size_t step = std::max(std::min(capacity_, 2 * kBlobBytes), capacity_ / 32);
  set_capacity(std::max(end_ + bytes, capacity_ + step), booking, end_ + bytes > kLastCopy);
}

void Buffer::set_capacity(std::size_t capacity, Booking booking, bool own_arena) {
  if (booking == Booking::Ask) memory_.require(capacity - capacity_);
  if (blob_ && (!own_arena || Pages::has_own_arena(blob_.run())) && Pages::extend(blob_.run(), capacity)) {
    bytes_ = blob_.bytes();
    capacity_ = blob_.size();
    return;
  }
  if (booking == Booking::Ask && capacity_ > 0) memory_.require(capacity);
  Buffer larger(memory_);
  if (capacity >= kBlobBytes) larger.blob_ = Blob::overdrawn(memory_, capacity, own_arena);
  larger.bytes_ = larger.blob_ ? larger.blob_.bytes() : static_cast<char*>(memory_.overdraw(capacity));
  larger.capacity_ = larger.blob_ ? larger.blob_.size() : capacity;
  larger.extend_to(put_bytes(larger.end(), view()));
  swap(larger);
}

void Buffer::move_to_front() {
  if (begin_ == 0) return;
  std::memmove(bytes_, bytes_ + begin_, size());
  end_ -= std::exchange(begin_, 0);
}

}  // namespace miftah
