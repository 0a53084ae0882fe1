#include "store/replication/backlog.hpp"

#include "store/journal/format.hpp"

namespace miftah {

static_assert(kPieceHeader + kMaxChangeBytes <= Backlog::kChunkBytes);

void Backlog::restart_at(std::uint64_t offset) {
  chunks_.clear();
  end_ = frame_start_ = offset;
  close_piece();
}

void Backlog::make_room(std::size_t bytes) {
  if (!chunks_.empty() && end_ - chunks_.back().start + bytes <= kChunkBytes) return;
  chunks_.push_back({Blob(memory_, kChunkBytes), end_, end_});
  close_piece();
}

void Backlog::extend_to(const char* end) {
  end_ += end - tail();
  chunks_.back().end = end_;
}

[[gnu::noinline]] void Backlog::add(const Change& change) {
  in_parts(change, [this](const Change& part) {
    make_room(kPieceHeader + kMaxChangeFraming + part.key.size() + part.field.size() + part.bytes.size());
    if (open_ == nullptr) {
      open_ = tail();
      last_key_.reset();
      extend_to(open_ + kPieceHeader);
    }
    extend_to(encode(part, tail(), last_key_));
    put_piece_header(open_, kind_, tail() - open_ - kPieceHeader);
  });
}

void Backlog::add_piece(std::string_view whole) {
  make_room(whole.size());
  extend_to(put_bytes(tail(), whole));
  close_piece();
}

void Backlog::end_frame() {
  if (frame_bytes() == 0) return;
  const Memory::Overdraft overdraft(memory_, true);
  std::array<char, kPieceHeader> header;
  put_piece_header(header.data(), Piece::FrameEnd, 0);
  add_piece({header.data(), header.size()});
  frame_start_ = end_;
}

void Backlog::end_tentative(bool kept) {
  if (kept || end_ == tentative_.end) return;
  cut_back(tentative_.end);
  if (tentative_.open != nullptr)
    put_piece_header(tentative_.open, kind_, tail() - tentative_.open - kPieceHeader);
}

void Backlog::cut_back(std::uint64_t offset) {
  while (!chunks_.empty() && chunks_.back().start >= offset) chunks_.pop_back();
  end_ = offset;
  frame_start_ = std::min(frame_start_, offset);
  if (!chunks_.empty()) chunks_.back().end = offset;
  close_piece();
}

void Backlog::forget_before(std::uint64_t offset) {
  while (!chunks_.empty() && chunks_.front().end <= offset) chunks_.pop_front();
  if (chunks_.empty()) close_piece();
}

}  // namespace miftah
