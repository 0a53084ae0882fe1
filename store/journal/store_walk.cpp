#include "store/journal/store_walk.hpp"

#include <algorithm>

namespace miftah {
namespace {

constexpr std::size_t kKeysAtOnce = 128;

}  // namespace

std::size_t StoreWalk::step() {
  if (trees_) return trees_->step(pass_on_);
  const std::size_t bytes = pass_on_keys();
  if (db_ == kDatabases) trees_.emplace(store_);
  return bytes;
}

std::size_t StoreWalk::pass_on_keys() {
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
    std::ranges::sort(keys_, [](const Entry& a, const Entry& b) { return a.hash < b.hash; });
  }

  std::size_t copied = 0;
  std::uint32_t last_position = 0;
  for (const Entry& key : keys_) {
    if (stop_early && copied >= kStepBytes && position_of(key.hash) != last_position) {
      next = position_of(key.hash);
      break;
    }
    if (!key.record.has_tree()) pass_on_(Change::of(db_, key.record));
    copied += size_of(key);
    last_position = position_of(key.hash);
  }
  cursor_ = next % kEndCursor;
  if (next == kEndCursor) ++db_;
  return copied;
}

}  // namespace miftah
