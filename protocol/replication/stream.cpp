#include "protocol/replication/stream.hpp"

#include "store/journal/journal.hpp"

namespace miftah {

ChangeStream::ChangeStream(Service& service)
    : backlog(service.store.memory(), Piece::Changes),
      service_(service),
      history_(History::parse(service.store.note(Note::History))),
      offset_(std::strtoull(service.store.note(Note::Offset).c_str(), nullptr, 10)),
      is_exact_(!service.store.note(Note::Offset).ends_with(kInexact)) {
  backlog.restart_at(offset_);
}

void ChangeStream::lead() {
  backlog.cut_back(offset_);
  history_.begin_era(offset_);
  // A gap, which no replica can resume across.
  join(history_, offset_ + (is_exact_ ? 0 : 1));
  service_.store.feed(&backlog);
  leads_ = true;
}

void ChangeStream::stop_leading() {
  service_.store.feed(nullptr);
  leads_ = false;
}

void ChangeStream::let_go() {
  stop_leading();
  backlog.restart_at(offset_);
  is_exact_ = false;
}

void ChangeStream::join(History history, std::uint64_t offset) {
  history_ = std::move(history);
  if (offset != offset_ || !is_exact_) backlog.restart_at(offset);
  offset_ = offset;
  is_exact_ = true;
  service_.store.set_note(Note::History, history_.text());
  note_offset();
}

void ChangeStream::end_frame() {
  offset_ = backlog.end();
  const std::uint64_t kept = std::min(service_.store.memory().limit / 32, 128 * kMiB);
  backlog.forget_before(offset_ - std::min(offset_, kept));
  note_offset();
}

// Replay trusts an offset only if no change follows it, so it is noted after a compaction's copies too.
void ChangeStream::note_offset() {
  const Journal* journal = service_.journal;
  if (journal == nullptr || history_.empty() || (journal->appended() == noted_at_ && !service_.is_loading))
    return;
  service_.store.set_note(Note::Offset, std::to_string(offset_) + (is_exact_ ? "" : kInexact));
  noted_at_ = journal->appended();
}

}  // namespace miftah
