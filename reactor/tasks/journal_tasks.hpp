#pragma once

#include "reactor/executor.hpp"
#include "store/journal/compactor.hpp"

namespace miftah {

// These decide when to sync, to compact, and to retry after a failure. None ever finishes.
void spawn_journal_tasks(Executor& executor, Journal& journal, Compactor& compactor);

}  // namespace miftah
