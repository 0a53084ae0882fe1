#pragma once

#include <deque>
#include <optional>

#include "store/change.hpp"
#include "store/memory/blob.hpp"

namespace miftah {

// What a primary sends a replica comes in pieces, each after a header of 32 bits: | size 28 | kind 4 |
// docs/replication.md describes them.
enum class Piece : std::uint8_t { Changes = 1, FrameEnd, Resume, CopyBegin, Copy, CopyEnd, Time, Message };
constexpr std::size_t kPieceHeader = 4;

inline char* put_piece_header(char* to, Piece kind, std::size_t size) {
  return put(to, static_cast<std::uint32_t>(size << 4 | std::to_underlying(kind)));
}

struct PieceView {
  // None if the bytes do not begin with a whole piece.
  static std::optional<PieceView> at_front_of(std::string_view bytes) {
    if (bytes.size() < kPieceHeader) return std::nullopt;
    const auto header = load<std::uint32_t>(bytes.data());
    if (bytes.size() - kPieceHeader < header >> 4) return std::nullopt;
    return PieceView{static_cast<Piece>(header & 15), bytes.substr(0, kPieceHeader + (header >> 4))};
  }
  std::string_view payload() const { return whole.substr(kPieceHeader); }

  Piece kind;
  std::string_view whole;
};

// The latest part of a stream of changes, as pieces. An offset counts the bytes of the whole stream.
class Backlog {
 public:
  static constexpr std::size_t kChunkBytes = 260 * kKiB;  // two parts of a large value

  Backlog(Memory& memory, Piece kind) : memory_(memory), kind_(kind) {}

  std::uint64_t begin() const { return chunks_.empty() ? end_ : chunks_.front().start; }
  std::uint64_t end() const { return end_; }
  void restart_at(std::uint64_t offset);

  // These may throw NoRoom. A piece must fit a chunk.
  void add(const Change& change);
  void add_piece(std::string_view whole);
  // Only between commands, and neither can fail. A replica applies a frame as one attempt, so the memory that
  // a frame frees serves only later ones. So besides at each commit, a frame ends after each eviction, and
  // after an attempt that has made it long.
  void end_frame();
  void end_frame_if_long() {
    if (frame_bytes() > kBlobBytes) end_frame();
  }
  // Later changes go into another piece.
  void close_piece() { open_ = nullptr; }

  // What is added between these two calls can be taken back.
  void begin_tentative() { tentative_ = {end_, open_}; }
  void end_tentative(bool kept);
  // The offset must be that of a piece.
  void cut_back(std::uint64_t offset);
  // Forgets chunks that lie wholly before the offset.
  void forget_before(std::uint64_t offset);

  // Calls visit(slice) for the bytes from the offset on, in runs of whole pieces.
  template <typename Visit>
  void for_each_run(std::uint64_t from, Visit visit) const {
    auto chunk = std::ranges::upper_bound(chunks_, from, {}, &Chunk::end);
    for (; chunk != chunks_.end(); from = chunk->end, ++chunk) {
      visit(Slice{Blob(chunk->blob.run()), from - chunk->start, chunk->end - from});
    }
  }

 private:
  struct Chunk {
    Blob blob;
    std::uint64_t start;
    std::uint64_t end;
  };
  struct Mark {
    std::uint64_t end = 0;
    char* open = nullptr;
  };

  std::size_t frame_bytes() const { return end_ - std::min(end_, frame_start_); }
  char* tail() const { return chunks_.back().blob.bytes() + (end_ - chunks_.back().start); }
  void make_room(std::size_t bytes);
  void extend_to(const char* end);

  Memory& memory_;
  Piece kind_;
  std::deque<Chunk> chunks_;
  std::uint64_t end_ = 0;
  std::uint64_t frame_start_ = 0;
  char* open_ = nullptr;  // the header of the piece that changes are added to
  std::optional<std::string_view> last_key_;
  Mark tentative_;
};

}  // namespace miftah
