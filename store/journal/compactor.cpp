#include "store/journal/compactor.hpp"

#include <spdlog/spdlog.h>

namespace miftah {
namespace {

// With L bytes live, a copy starts at 2 L and ends by 2 L + L + L / kPace: within four times L.
constexpr std::size_t kGrowth = 2;
constexpr std::size_t kPace = 2;  // bytes copied for each byte that clients write
constexpr std::size_t kLeeway = 16 * kMiB;
constexpr std::size_t kStepBytes = StoreWalk::kStepBytes;

}  // namespace

bool Compactor::can_copy() const {
  return journal_.accepts_writes() || journal_.health() == Journal::Health::Rewriting;
}

std::uint64_t Compactor::debt() const {
  return journal_.client_bytes() - std::min(paid_until_, journal_.client_bytes());
}

bool Compactor::has_work() const {
  // Unless clients press, remove and copy no faster than the disk.
  if (journal_.has_obsolete_file()) return !journal_.is_removing_file() || debt() * kPace >= kFileBytes;
  if (!can_copy() || importing_) return false;
  if (walk_) return debt() > 0 || journal_.unsynced_bytes() < 2 * kFileBytes || !journal_.accepts_writes();
  return !journal_.is_moving_start() && journal_.writer().bytes() > kGrowth * store_.record_bytes() + kLeeway;
}

void Compactor::begin() {
  if (importing_) return;
  walk_.reset();
  paid_until_ = journal_.client_bytes();
  if (!journal_.begin_copy()) return;
  copy_notes();
  walk_.emplace(store_, [this](const Change& change) { journal_.copy(change); });
}

void Compactor::copy_notes() {
  for (std::size_t number = 0; number < kNotes; ++number) {
    const std::string& text = store_.note(static_cast<Note>(number));
    if (!text.empty() || importing_)
      journal_.copy({.kind = Change::Kind::Note, .bytes = text, .number = number});
  }
}

bool Compactor::begin_import() {
  walk_.reset();
  if (!journal_.begin_replacement()) return false;
  store_.record_to(nullptr);
  return importing_ = true;
}

// If the journal has failed meanwhile, it is mended from the store, as at any other time.
void Compactor::end_import() {
  copy_notes();
  importing_ = false;
  store_.record_to(&journal_);
  if (journal_.health() == Journal::Health::Rewriting) journal_.end_copy();
}

void Compactor::step() {
  const std::uint64_t owed = debt() * kPace;
  paid_until_ = journal_.client_bytes();
  if (journal_.has_obsolete_file()) {
    for (std::size_t removed = 0; removed <= owed && journal_.has_obsolete_file(); removed += kFileBytes) {
      journal_.remove_obsolete_file();
    }
    return;
  }
  if (!walk_) return begin();

  std::size_t uncommitted = 0;
  for (std::size_t copied = 0; copied < std::max(owed, kStepBytes) && !walk_->done() && can_copy();) {
    const std::size_t bytes = walk_->step();
    copied += bytes;
    uncommitted += bytes;
    if (uncommitted >= 2 * kStepBytes) {  // small frames can be kept and retried if the disk is full
      journal_.commit();
      uncommitted = 0;
    }
  }
  if (!walk_->done() || !can_copy()) return;
  walk_.reset();
  journal_.end_copy();
  ++completed_;
  spdlog::debug("compacted the journal");
}

bool Compactor::run_to_end() {
  if (journal_.health() != Journal::Health::Rewriting) begin();
  while (walk_ && can_copy()) {
    step();
    journal_.commit();
  }
  journal_.settle();
  while (journal_.has_obsolete_file()) journal_.remove_obsolete_file();
  return journal_.accepts_writes();
}

bool Compactor::close_journal() {
  if (importing_) return true;  // the unfinished frame does not count
  journal_.check_files();
  if (journal_.health() == Journal::Health::Stalled) journal_.retry();
  journal_.settle();
  return journal_.accepts_writes() || (journal_.health() != Journal::Health::Stalled && run_to_end());
}

}  // namespace miftah
