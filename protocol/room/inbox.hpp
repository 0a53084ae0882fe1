#pragma once

#include <span>

#include "protocol/room/room.hpp"

namespace miftah {

// A client's input, from the socket until it has run. It arrives in a buffer that all clients share, and
// takes memory of its own only if some is left over. A large value is received into a blob that fits it, so
// that the store can adopt that.
class Inbox {
 public:
  static constexpr std::size_t kReadBytes = 128 * kKiB;
  // A partial request up to this size is copied to the shared buffer to be completed.
  static constexpr std::size_t kCarriedBytes = 16 * kKiB;
  static constexpr std::size_t kSharedBytes = kCarriedBytes + kReadBytes;

  // A client that has sent large values will probably send more, and often of one size.
  class Habit {
   public:
    void note(std::size_t request_bytes) {
      if (request_bytes < kBlobBytes && recent_ == 0) return;
      const std::size_t steps =
          request_bytes < kBlobBytes ? 0 : std::min<std::size_t>(request_bytes / kStep + 1, UINT8_MAX);
      repeats_ = steps == steps_ && steps < UINT8_MAX;
      steps_ = static_cast<std::uint8_t>(steps);
      recent_ = steps > 0 ? 4 : recent_ - 1;
    }
    bool sends_large() const { return recent_ > 0; }
    std::size_t likely_size() const { return repeats_ ? steps_ * kStep : 0; }

   private:
    static constexpr std::size_t kStep = 4 * kKiB;
    std::uint8_t recent_ = 0;  // counts down with each small request
    std::uint8_t steps_ = 0;
    bool repeats_ = false;
  };
  // What is known of the unfinished request at the front.
  struct Expected {
    std::size_t size = 0;         // at least
    bool is_large_value = false;  // with at most a few options after it
    bool is_stored_in_place = false;
    Habit habit;
    bool is_behind = false;  // nothing is known, since it need not be at the front
    std::size_t queued = 0;  // earlier commands of its transaction
  };
  // Where to receive; or if nowhere, what it takes.
  struct Space {
    std::span<char> bytes;
    Need need;
  };

  // `granted` if the client has just been told to go ahead.
  Space make_space(Buffer& shared, Room& room, Handle client, const Expected& expected, bool granted);
  void received(Buffer& shared, std::size_t bytes) {
    Buffer& buffer = own_ ? *own_ : shared;
    buffer.extend_to(buffer.end() + bytes);
  }
  std::string_view view(const Buffer& shared) const { return own_ ? own_->view() : shared.view(); }
  // Drops what has run, and leaves the shared buffer empty.
  void keep_after(Buffer& shared, std::size_t consumed);
  void release() { own_.reset(); }

  const Blob* blob() const { return own_ ? &own_->blob() : nullptr; }
  std::size_t size() const { return own_ ? own_->size() : 0; }
  std::size_t room() const { return own_ ? own_->room() : 0; }
  std::size_t held() const { return own_ ? own_->capacity() : 0; }

 private:
  Space grow(Need need, std::size_t total);
  void keep_copy(Memory& memory, std::string_view rest);

  std::unique_ptr<Buffer> own_;
};

}  // namespace miftah
