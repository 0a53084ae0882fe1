#include "store/journal/compactor.hpp"

#include <spdlog/spdlog.h>

namespace miftah {
namespace {

// With L bytes live, a copy starts at 2 L and ends by 2 L + L + L / kPace: within four times L.
constexpr std::size_t kGrowth = 2;
constexpr std::size_t kPace = 2;  // bytes copied for each byte that clients write
constexpr std::size_t kLeeway = 16 * kMiB;
constexpr std::size_t kStepBytes = 128 * kKiB;
constexpr std::size_t kKeysAtOnce = 128;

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
  if (!can_copy()) return false;
  if (copying_) return debt() > 0 || journal_.unsynced_bytes() < 2 * kFileBytes || !journal_.accepts_writes();
  return !journal_.is_moving_start() && journal_.writer().bytes() > kGrowth * store_.record_bytes() + kLeeway;
}

void Compactor::begin() {
  copying_ = journal_.begin_copy();
  db_ = 0;
  cursor_ = 0;
  paid_until_ = journal_.client_bytes();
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
  if (!copying_) return begin();

  std::size_t uncommitted = 0;
  for (std::size_t copied = 0; copied < std::max(owed, kStepBytes) && db_ < kDatabases && can_copy();) {
    const std::size_t bytes = copy_some();
    copied += bytes;
    uncommitted += bytes;
    if (uncommitted >= 2 * kStepBytes) {  // small frames can be kept and retried if the disk is full
      journal_.commit();
      uncommitted = 0;
    }
  }
  if (db_ < kDatabases || !can_copy()) return;
  copying_ = false;
  journal_.end_copy();
  ++completed_;
  spdlog::debug("compacted the journal");
}

std::size_t Compactor::copy_some() {
  keys_.clear();
  Cursor next = store_.walk(db_, cursor_, kKeysAtOnce, keys_);
  const auto size_of = [](const Entry& key) {
    return key.record.key().size() + key.record.value().size() + 3;
  };
  std::size_t total = 0;
  for (const Entry& key : keys_) total += size_of(key);
  // Among large values the step must be able to stop after any key, which takes the cursor's order.
  const bool stop_early = total > kStepBytes;
  if (stop_early) {
    std::sort(keys_.begin(), keys_.end(), [](const Entry& a, const Entry& b) { return a.hash < b.hash; });
  }

  std::size_t copied = 0;
  std::uint32_t last_position = 0;
  for (const Entry& key : keys_) {
    if (stop_early && copied >= kStepBytes && position_of(key.hash) != last_position) {
      next = position_of(key.hash);
      break;
    }
    journal_.copy(Change::set(db_, key.record.key(), key.record.value(), key.record.deadline()));
    copied += size_of(key);
    last_position = position_of(key.hash);
  }
  cursor_ = next % kEndCursor;
  if (next == kEndCursor) ++db_;
  return copied;
}

bool Compactor::run_to_end() {
  if (journal_.health() != Journal::Health::Rewriting) begin();
  while (copying_ && can_copy()) {
    step();
    journal_.commit();
  }
  journal_.settle();
  while (journal_.has_obsolete_file()) journal_.remove_obsolete_file();
  return journal_.accepts_writes();
}

bool Compactor::close_journal() {
  journal_.check_files();
  if (journal_.health() == Journal::Health::Stalled) journal_.retry();
  journal_.settle();
  return journal_.accepts_writes() || (journal_.health() != Journal::Health::Stalled && run_to_end());
}

}  // namespace miftah
