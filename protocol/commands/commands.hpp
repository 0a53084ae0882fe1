#pragma once

// The handlers, each file with its own rows of the command table. A handler may assume its row's arity, and
// writes exactly one reply. If that is an error, it has changed nothing. It need not think of memory: what
// cannot get any throws NoRoom, and the attempt is undone.

#include "protocol/call.hpp"

namespace miftah::commands {

extern const CommandRows kStringRows, kRangeRows, kCounterRows, kKeyRows, kDeadlineRows, kTransactionRows,
    kScriptRows, kConnectionRows, kClientRows, kServerRows, kInfoRows;
extern const CommandRows kBitRows, kBitFieldRows, kInspectionRows;
extern const CommandRows kHashRows, kSetRows, kListRows;
extern const CommandRows kSortedSetRows, kSortedRangeRows, kSortedAlgebraRows, kStreamReadRows,
    kStreamWriteRows;
extern const CommandRows kChannelRows, kBlockingRows;

inline auto families() {
  return std::array{kInspectionRows,  kStringRows,        kRangeRows,      kBitRows,         kBitFieldRows,
                    kCounterRows,     kKeyRows,           kDeadlineRows,   kTransactionRows, kScriptRows,
                    kConnectionRows,  kClientRows,        kServerRows,     kInfoRows,        kSortedSetRows,
                    kSortedRangeRows, kSortedAlgebraRows, kStreamReadRows, kStreamWriteRows, kHashRows,
                    kSetRows,         kListRows,          kChannelRows,    kBlockingRows};
}

// Nothing, SYNC or ASYNC. They all mean the same here.
bool is_flush_mode(Args words);

}  // namespace miftah::commands
