#pragma once

#include "store/journal/journal.hpp"
#include "store/journal/survey.hpp"
#include "store/store.hpp"

namespace miftah {

struct Recovery {
  Fsync fsync = Fsync::EverySecond;
  Millis now = 0;  // by the wall clock
  // A log's past may have held more than its end does. Without eviction, replay may use this much.
  std::size_t machine_limit = Memory().limit;
  Progress progress = [](std::string_view /*doing*/, std::size_t /*done*/, std::size_t /*total*/) {};
};

// Fills an empty store from the directory, sets aside a torn tail, and returns the journal that the store
// now records to. Throws, having changed nothing on disk, if the log is corrupt or does not fit in memory.
std::unique_ptr<Journal> recover(Directory& directory, Store& store, const Recovery& recovery);

}  // namespace miftah
