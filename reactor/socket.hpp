#pragma once

#include <chrono>
#include <span>
#include <string_view>

#include "store/descriptor.hpp"

namespace miftah {

// A non-blocking socket that remembers its readiness, because epoll reports each edge only once.
class Socket {
 public:
  static constexpr std::size_t kMaxParts = 64;

  explicit Socket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  void note_events(std::uint32_t events);

  // Each makes at most one system call, and returns how many bytes it moved.
  std::size_t receive(std::span<char> room);
  std::size_t send(std::span<const std::string_view> parts, std::size_t at_most);
  // Input gives no edge until this much has come, or the stream ends. Lowering it gives a fresh edge.
  void gather_input(std::uint8_t mebibytes);
  void shut_down_writing() const;
  void give_up() { ended_ = true; }

  int descriptor() const { return descriptor_.get(); }
  bool readable() const { return readable_ && !ended_; }
  bool writable() const { return writable_; }
  bool ended() const { return ended_; }  // no more input will come
  bool broken() const { return broken_; }
  // The kernel's buffers can hide a slow TCP peer's progress for seconds. Always false for a Unix socket.
  bool moved_data_within(std::chrono::milliseconds time) const;

 private:
  void note_failure(bool& ready);

  Descriptor descriptor_;
  std::uint8_t gathered_mebibytes_ = 0;
  bool readable_ = false;
  bool writable_ = true;
  bool saw_hangup_or_urgent_ = false;
  bool ended_ = false;
  bool broken_ = false;
};

}  // namespace miftah
