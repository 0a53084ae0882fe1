#pragma once

#include <cstddef>

#include "store/bytes.hpp"
#include "store/memory/buffer.hpp"

namespace miftah {

// What all databases share while changes can be undone: the bytes that were overwritten in place.
class Undo {
 public:
  explicit Undo(Memory& memory) : saved_(memory) {}

  // Once this much is saved, copying a record is better: a copy is overwritten again for free.
  bool is_cheap_to_save(std::size_t size) const { return saved_.size() + size < kKeptBytes / 2; }
  // The bytes must stay where they are until the end. Throws NoRoom.
  void save(char* bytes, std::size_t size) {
    saved_.reserve(size + sizeof(Place));
    saved_.extend_to(put(put_bytes(saved_.end(), {bytes, size}), Place{bytes, size}));
  }
  void restore() {
    while (!saved_.empty()) {
      const auto place = load<Place>(saved_.end() - sizeof(Place));
      saved_.truncate(saved_.size() - sizeof place - place.size);
      put_bytes(place.bytes, {saved_.end(), place.size});
    }
  }
  void end() {
    active = false;
    if (saved_.capacity() > kKeptBytes) saved_.release();
    saved_.truncate(0);
  }

  bool active = false;
  std::uint64_t attempt = 0;  // counts them
  std::ptrdiff_t growth = 0;  // of the live data

 private:
  static constexpr std::size_t kKeptBytes = 64 * kKiB;
  struct Place {
    char* bytes;
    std::size_t size;
  };

  Buffer saved_;
};

}  // namespace miftah
