#pragma once

#include "store/journal/journal.hpp"
#include "store/journal/store_walk.hpp"

namespace miftah {

// Keeps the journal small by appending every live key again, a few at a time, and then removing the
// files before that copy. The same copy mends a journal that has lost changes.
class Compactor {
 public:
  Compactor(Store& store, Journal& journal) : store_(store), journal_(journal) {}

  bool has_work() const;
  void step();
  // Starts a copy, whatever the journal's size.
  void begin();
  // Compacts without serving. False if the journal failed.
  [[nodiscard]] bool run_to_end();
  // For a clean stop: syncs the journal, after mending it if it is failing. False if that fails.
  [[nodiscard]] bool close_journal();

  // For a replica's full copy, whose changes are given to Journal::copy(). The journal keeps its old keys
  // until the new ones are whole and synced, and the store does not record to it meanwhile.
  [[nodiscard]] bool begin_import();
  void end_import();
  // A journal that breaks during an import is mended only after it.
  bool must_mend() const { return journal_.health() == Journal::Health::Broken && !importing_; }

  // What clients have written since the last step.
  std::uint64_t debt() const;
  bool active() const {
    return walk_ || importing_ || journal_.is_moving_start() || journal_.has_obsolete_file();
  }
  std::uint64_t completed() const { return completed_; }

 private:
  bool can_copy() const;
  void copy_notes();

  Store& store_;
  Journal& journal_;
  std::optional<StoreWalk> walk_;
  std::uint64_t paid_until_ = 0;  // in the journal's count of client bytes
  std::uint64_t completed_ = 0;
  bool importing_ = false;
};

}  // namespace miftah
