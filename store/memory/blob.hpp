#pragma once

#include <string_view>
#include <utility>

#include "store/memory/pages.hpp"

namespace miftah {

// From this size on, a value lies in a Blob, and its record only points there.
constexpr std::size_t kBlobBytes = 64 * kKiB;

// A client's counted reference to a run of pages. Records count theirs apart, with Pages::refer().
// Nobody writes to a run that another client refers to, so a reply sees the value as it was.
class Blob {
 public:
  Blob() = default;
  explicit Blob(Pages::Run& run) : run_(&run) { Pages::refer(run, 0, 1); }
  // Throws NoRoom.
  Blob(Memory& memory, std::size_t size) {
    memory.require(round_up(size, page_bytes()));
    *this = overdrawn(memory, size, false);
  }
  static Blob overdrawn(Memory& memory, std::size_t size, bool own_arena) {
    Blob blob;
    blob.run_ = &memory.pages().allocate(size, own_arena);
    return blob;
  }
  Blob(Blob&& other) noexcept : run_(std::exchange(other.run_, nullptr)) {}
  Blob& operator=(Blob&& other) noexcept {
    std::swap(run_, other.run_);
    return *this;
  }
  ~Blob() {
    if (run_ != nullptr) Pages::refer(*run_, 0, -1);
  }

  explicit operator bool() const { return run_ != nullptr; }
  Pages::Run& run() const { return *run_; }
  char* bytes() const { return run_->bytes; }
  std::size_t size() const { return run_->size; }
  bool is_stored() const { return run_->keys > 0; }

 private:
  Pages::Run* run_ = nullptr;
};

// A stretch of a blob.
struct Slice {
  std::string_view view() const { return {blob.bytes() + offset, size}; }

  Blob blob;
  std::size_t offset = 0;
  std::size_t size = 0;
};

}  // namespace miftah
