#pragma once

#include <memory>
#include <optional>

#include "store/journal/ticket.hpp"
#include "store/journal/watch.hpp"
#include "store/journal/writer.hpp"

namespace miftah {

enum class Fsync { EverySecond, Always };

// Gathers changes, writes them as frames, syncs them, and knows which replies may go out.
//
//   Sound --write fails--> Stalled --retry()--> Sound
//     |                       |
//     +--data is deleted, lost or unsynced--> Broken --begin_copy()--> Rewriting --end_copy()--> Settling
//                                                                                       --synced--> Sound
class Journal {
 public:
  enum class Health { Sound, Stalled, Broken, Rewriting, Settling };

  // Goes on from `tail`, up to which the directory must be whole and synced.
  Journal(Directory& directory, const Tail& tail, Fsync fsync);

  // Serving clients

  void append(const Change& change) {
    const std::uint64_t before = appended_;
    copy(change);
    changed_ = appended_;
    client_bytes_ += appended_ - before;
  }
  // What is appended between these two calls can be taken back, even if part of it has been written.
  void begin_tentative() { tentative_ = {buffered_, appended_, changed_}; }
  void end_tentative(bool kept) {
    if (!kept) take_back();
    tentative_.reset();
  }
  // Ends the frame and writes it. Call only between commands.
  void commit();
  // Gathering more would save little, and make the write a pause.
  bool wants_commit() const { return accepts_writes() && appended_ - written_.count >= kFrameBytes; }
  // For replies made just now, by a client that wrote or only read.
  Ticket ticket(bool wrote) const;
  Gate gate(Ticket ticket) const;
  bool accepts_writes() const { return health_ == Health::Sound; }

  // Syncing

  enum class Urgency { None, WithinASecond, Now };
  Urgency sync_urgency() const;
  void start_sync();
  // Call when sync_event() is readable, which it also is when a file has been deleted.
  void collect_sync();
  int sync_event() const { return watch_.event(); }
  // Blocks until all is synced and the log says so, or the journal fails.
  void settle();

  // Compaction: a copy of every live key, after which the files before it are obsolete

  [[nodiscard]] bool begin_copy();
  [[gnu::noinline]] void copy(const Change& change);
  // The same for a copy of other keys, which count only once it is whole. It may be begun again.
  [[nodiscard]] bool begin_replacement();
  void end_copy();
  bool is_moving_start() const { return new_start_ || obsolete_below_ < writer_.tail().first_file; }
  bool has_obsolete_file() const { return writer_.oldest_file() < obsolete_below_; }
  void remove_obsolete_file() { syncer_.release(writer_.remove_oldest()); }
  bool is_removing_file() const { return syncer_.releasing(); }

  // Failure

  Health health() const { return health_; }
  // Tries again to write what a stalled journal has kept.
  void retry();
  // Breaks the journal if any of its files has been deleted, so that the store is written out again.
  void check_files();

  Fsync fsync() const { return fsync_; }
  void set_fsync(Fsync fsync) { fsync_ = fsync; }
  const Writer& writer() const { return writer_; }
  std::uint64_t appended() const { return appended_; }
  std::uint64_t client_bytes() const { return client_bytes_; }
  std::uint64_t unsynced_bytes() const { return appended_ - synced_; }

 private:
  static constexpr std::size_t kFrameBytes = 96 * kKiB;

  // The end of a whole frame.
  struct Mark {
    Tail tail;
    std::uint64_t count = 0;
  };
  struct Tentative {
    std::size_t buffered;
    std::uint64_t appended;
    std::uint64_t changed;
    bool has_own_frame = false;
  };
  struct NewStart {
    FileNumber file;
    std::uint64_t count;
  };

  char* payload() const { return buffer_.get() + Writer::kHeadroom; }
  void gather(const Change& change);
  void spill();
  bool end_frame_before(Tentative& tentative);
  void take_back();
  bool end_frame(std::uint32_t flags);
  bool write_piece(std::uint32_t flags);
  bool restore_directory();
  void fail(Health health, const char* action, int error);
  void fall_back(Health health);
  void owe_synced_frame();
  void resume();

  Fsync fsync_;
  Directory& directory_;
  Syncer syncer_;
  Watch watch_;
  Writer writer_;
  Health health_ = Health::Sound;

  std::unique_ptr<char[]> buffer_;  // NOLINT(modernize-avoid-c-arrays): its pages stay untouched until needed
  std::size_t buffered_ = 0;
  std::optional<std::string_view> last_key_;  // in the buffer
  std::optional<Tentative> tentative_;
  bool frame_open_ = false;  // earlier pieces of this frame are in the files
  bool frame_owed_ = true;   // the headers have news, so even an empty frame is worth writing

  std::uint64_t appended_ = 0;
  std::uint64_t changed_ = 0;  // `appended_` after the last change that was no copy
  std::uint64_t client_bytes_ = 0;
  std::uint64_t synced_ = 0;
  Mark written_;
  Mark fallback_;  // what a failure cuts back to
  std::optional<Mark> syncing_;
  bool sync_failed_ = false;
  bool has_failed_ = false;        // since it was last sound; a replacement is no failure
  std::string directory_failure_;  // the last that was logged

  FileNumber copy_file_ = 0;
  std::optional<NewStart> new_start_;
  FileNumber obsolete_below_ = 0;
};

}  // namespace miftah
