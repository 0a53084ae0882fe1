#pragma once

#include <cstdint>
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
  // Reading a large value packet by packet costs more than copying it. So input gives no edge until a good
  // part of what is `awaited` has come, or the stream ends.
  void gather_input(std::size_t awaited);
  void shut_down_writing() const;
  void give_up() { ended_ = true; }

  int descriptor() const { return descriptor_.get(); }
  bool readable() const { return readable_ && !ended_; }
  bool writable() const { return writable_; }
  bool ended() const { return ended_; }          // no more input will come
  bool was_reset() const { return was_reset_; }  // known without reading what came before
  // Whether the peer has finished sending: as far as events have told, and as the kernel knows now.
  bool may_have_hung_up() const { return saw_hangup_or_urgent_; }
  bool has_hung_up() const;
  bool broken() const { return broken_; }
  // The bytes that the peer has sent and read, whatever of them is still in the kernel's buffers.
  std::pair<std::uint32_t, std::uint32_t> peers_progress() const;

 private:
  void note_failure(bool& ready);

  Descriptor descriptor_;
  std::uint32_t received_ = 0;
  std::uint32_t sent_ = 0;
  std::uint8_t gathered_steps_ = 0;
  bool readable_ = false;
  bool writable_ = true;
  bool saw_hangup_or_urgent_ = false;
  bool was_reset_ = false;
  bool ended_ = false;
  bool broken_ = false;
};

}  // namespace miftah
