#pragma once

#include "store/collections/transfer.hpp"

namespace miftah {

// Describes a whole store as changes, in steps, while the store changes. Merged in order with the changes
// that the store announces meanwhile, they give its contents. Large collections come last, because a key can
// be renamed to behind the cursor, but a tree stays where it is.
class StoreWalk {
 public:
  static constexpr std::size_t kStepBytes = 128 * kKiB;

  StoreWalk(Store& store, std::function<void(const Change&)> pass_on)
      : store_(store), pass_on_(std::move(pass_on)) {}

  bool done() const { return trees_ && trees_->done(); }
  // Returns about how many bytes it passed on: no more than kStepBytes and one value.
  std::size_t step();

 private:
  std::size_t pass_on_keys();

  Store& store_;
  std::function<void(const Change&)> pass_on_;
  Db db_ = 0;
  Cursor cursor_ = 0;
  Entries keys_;
  std::optional<TreeWalk> trees_;
};

}  // namespace miftah
