#include "store/journal/journal.hpp"

#include <poll.h>
#include <spdlog/spdlog.h>

#include <cstring>

namespace miftah {
namespace {

constexpr std::size_t kPieceBytes = 512 * kKiB;

}  // namespace

Journal::Journal(Directory& directory, const Tail& tail, Fsync fsync)
    : fsync_(fsync),
      directory_(directory),
      syncer_(directory),
      watch_(directory, syncer_.event()),
      writer_(directory, syncer_, tail),
      buffer_(new char[Writer::kHeadroom + kPieceBytes + kMaxChangeBytes]),
      written_{tail},
      fallback_{tail} {
  // Files before the start may go only once a frame that names the start is known to be synced.
  if (writer_.oldest_file() < tail.first_file) {
    owe_synced_frame();
  } else {
    obsolete_below_ = tail.first_file;
  }
  commit();
  // If that ended a file, the next one is begun at once, or it would look lost.
  frame_owed_ |= writer_.tail().end.offset == 0;
  commit();
}

void Journal::copy(const Change& change) {
  in_parts(change, [this](const Change& part) { gather(part); });
}

void Journal::gather(const Change& change) {
  if (buffered_ >= kPieceBytes) [[unlikely]] {
    spill();
  }
  // A piece may begin where tentative changes do.
  if (buffered_ == 0 || (tentative_ && buffered_ == tentative_->buffered)) last_key_.reset();
  const std::size_t size = encode(change, payload() + buffered_, last_key_) - (payload() + buffered_);
  buffered_ += size;
  appended_ += size;
}

void Journal::spill() {
  const bool written = health_ != Health::Broken && health_ != Health::Stalled &&
                       (!tentative_ || end_frame_before(*tentative_)) && write_piece(0);
  if (!written && health_ != Health::Broken) fail(Health::Broken, "write", errno);
  buffered_ = 0;
}

// Only a whole frame can be abandoned, so the changes before tentative ones must not share theirs.
bool Journal::end_frame_before(Tentative& tentative) {
  if (std::exchange(tentative.has_own_frame, true) || (tentative.buffered == 0 && !frame_open_)) return true;
  const std::size_t later = std::exchange(buffered_, tentative.buffered) - tentative.buffered;
  const std::uint64_t appended = std::exchange(appended_, tentative.appended);
  const bool written = write_piece(PieceHeader::kEndsFrame);
  std::memmove(payload(), payload() + tentative.buffered, later);
  buffered_ = later;
  appended_ = appended;
  return written;
}

void Journal::take_back() {
  if (!tentative_ || appended_ == tentative_->appended || health_ == Health::Broken) return;
  last_key_.reset();
  appended_ = tentative_->appended;
  changed_ = tentative_->changed;
  buffered_ = tentative_->has_own_frame ? 0 : tentative_->buffered;
  if (tentative_->has_own_frame) end_frame(PieceHeader::kAbandonsFrame);
}

void Journal::commit() {
  if (buffered_ == 0 && !frame_owed_) return;
  if (health_ != Health::Sound && health_ != Health::Settling) return;
  end_frame(0);
}

bool Journal::end_frame(std::uint32_t flags) {
  if (write_piece(PieceHeader::kEndsFrame | flags)) return true;
  // A frame that is still whole in the buffer can simply be written later.
  fail(health_ == Health::Sound && !frame_open_ ? Health::Stalled : Health::Broken, "write", errno);
  return false;
}

bool Journal::write_piece(std::uint32_t flags) {
  if (!writer_.write(payload(), buffered_, flags | (frame_open_ ? 0U : PieceHeader::kBeginsFrame))) {
    return false;
  }
  buffered_ = 0;
  frame_owed_ = false;
  frame_open_ = (flags & PieceHeader::kEndsFrame) == 0;
  if (!frame_open_) written_ = {writer_.tail(), appended_};
  if (!frame_open_ && health_ == Health::Sound) fallback_ = written_;
  return true;
}

Ticket Journal::ticket(bool wrote) const {
  if (!wrote && !accepts_writes()) return {};
  if (fsync_ == Fsync::Always) return {changed_, changed_};
  // Writers that outrun the disk wait for it, which bounds the directory and what a power cut costs.
  const std::uint64_t lead = 16 * kMiB + writer_.bytes() / 32;
  return {changed_, wrote ? changed_ - std::min(changed_, lead) : 0};
}

Gate Journal::gate(Ticket ticket) const {
  if (ticket.written <= fallback_.count && ticket.synced <= synced_) return Gate::Open;
  return accepts_writes() ? Gate::Wait : Gate::Lost;
}

Journal::Urgency Journal::sync_urgency() const {
  if (syncing_ || written_.count <= synced_) return Urgency::None;
  if (sync_failed_ && health_ != Health::Settling) return Urgency::None;
  const bool urgent = fsync_ == Fsync::Always || is_moving_start() || written_.count - synced_ >= kFileBytes;
  return urgent ? Urgency::Now : Urgency::WithinASecond;
}

void Journal::start_sync() {
  const Position end = written_.tail.end;
  const FileNumber end_file = end.file + (end.offset > 0 ? 1 : 0);
  const Position synced = writer_.tail().synced;
  const bool new_files = end_file > synced.file + (synced.offset > 0 ? 1 : 0);
  writer_.sync_last();
  syncer_.start(new_files);
  syncing_ = written_;
}

void Journal::collect_sync() {
  if (watch_.take_removals(std::max<FileNumber>(obsolete_below_, 1))) check_files();
  const std::optional<int> error = syncer_.collect();
  if (!error || !syncing_) return;
  const Mark covered = *syncing_;
  syncing_.reset();
  if (*error != 0) {
    // The kernel may have dropped the pages, and another sync would then succeed without them.
    sync_failed_ = true;
    return fail(Health::Broken, "sync", *error);
  }
  if (covered.count > written_.count) return;  // cut back since

  synced_ = covered.count;
  writer_.tail().synced = covered.tail.end;
  frame_owed_ = true;
  if (health_ == Health::Settling && covered.tail.first_file == copy_file_) resume();
  if (health_ != Health::Settling) obsolete_below_ = std::max(obsolete_below_, covered.tail.first_file);
  if (new_start_ && synced_ >= new_start_->count) {
    writer_.tail().first_file = new_start_->file;
    new_start_.reset();
    owe_synced_frame();
  }
}

void Journal::settle() {
  for (commit(); syncing_ || sync_urgency() != Urgency::None; commit()) {
    if (!syncing_) start_sync();
    pollfd finished{.fd = sync_event(), .events = POLLIN};
    ::poll(&finished, 1, -1);
    collect_sync();
  }
}

bool Journal::begin_copy() {
  if (health_ == Health::Broken) {
    check_files();
    if (syncing_ || !restore_directory() || !writer_.cut_back(fallback_.tail.end)) return false;
    buffered_ = 0;
    // The copy includes the changes that were lost, so it must count whole or not at all: one frame.
    health_ = Health::Rewriting;
  }
  if (!end_frame(PieceHeader::kEndsFile)) return false;
  copy_file_ = writer_.tail().end.file;
  // Until a header names the new start, replay reads the copy on top of the old files, which lack
  // the deletes that were lost.
  for (Db db = 0; db < kDatabases && health_ == Health::Rewriting; ++db) {
    copy({.kind = Change::Kind::Flush, .db = db});
  }
  return true;
}

bool Journal::begin_replacement() {
  settle();
  fall_back(Health::Broken);
  return begin_copy();
}

void Journal::end_copy() {
  if (health_ == Health::Rewriting) health_ = Health::Settling;
  owe_synced_frame();
  new_start_ = {copy_file_, appended_};
  commit();
}

void Journal::retry() {
  check_files();
  if (health_ != Health::Stalled || !writer_.cut_back(fallback_.tail.end)) return;
  if (write_piece(PieceHeader::kEndsFrame)) return resume();
  fail(Health::Stalled, "write", errno);
}

void Journal::check_files() {
  const FileNumber deleted = writer_.forget_deleted(obsolete_below_);
  if (deleted == 0) {
    if (accepts_writes()) std::ignore = restore_directory();  // its lock may be what has gone
    return;
  }
  if (health_ != Health::Broken) {
    spdlog::error("{} was deleted or replaced; the whole store will be written out again",
                  directory_.path_of(deleted).string());
  }
  Position& end = fallback_.tail.end;
  if (end.offset > 0 && !writer_.has(end.file)) end = {end.file + 1, 0};
  fail(Health::Broken, "keep", ENOENT);
}

bool Journal::restore_directory() {
  try {
    directory_.restore();
  } catch (const std::runtime_error& error) {
    if (std::exchange(directory_failure_, error.what()) != error.what()) spdlog::error("{}", error.what());
    return false;
  }
  directory_failure_.clear();
  watch_.follow(directory_);
  return true;
}

void Journal::fail(Health health, const char* action, int error) {
  has_failed_ = true;
  if (accepts_writes()) {
    spdlog::error("cannot {} the journal: {}; refusing writes, serving reads, and retrying every second",
                  action, std::strerror(error));
  }
  fall_back(health);
}

// Cuts the files back to the last frame that was written while the journal was sound.
void Journal::fall_back(Health health) {
  health_ = health;
  frame_open_ = false;
  written_ = fallback_;
  std::ignore = writer_.cut_back(fallback_.tail.end);  // tried again before the next write
  if (health == Health::Stalled) return;
  writer_.tail() = fallback_.tail;
  new_start_.reset();
  synced_ = std::min(synced_, fallback_.count);
}

// Counts the frame as one byte, so that it is waited for like any change.
void Journal::owe_synced_frame() {
  frame_owed_ = true;
  ++appended_;
}

void Journal::resume() {
  health_ = Health::Sound;
  sync_failed_ = false;
  fallback_ = written_;
  if (std::exchange(has_failed_, false)) spdlog::info("the journal works again; accepting writes");
}

}  // namespace miftah
