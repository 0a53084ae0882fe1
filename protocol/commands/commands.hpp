#pragma once

// The handlers, each file with its own rows of the command table. A handler may assume its row's arity, and
// writes exactly one reply. If that is an error, it has changed nothing. It need not think of memory: what
// cannot get any throws NoRoom, and the attempt is undone.

#include "protocol/call.hpp"

namespace miftah::commands {

extern const CommandRows kBitFieldRows, kBitRows, kBlockingRows, kChannelRows, kClientRows, kConnectionRows,
    kCounterRows, kDeadlineRows, kHashRows, kInfoRows, kInspectionRows, kKeyRows, kListRows, kRangeRows,
    kScriptRows, kServerRows, kSetRows, kSettingRows, kSortedAlgebraRows, kSortedRangeRows, kSortedSetRows,
    kStreamReadRows, kStreamWriteRows, kStringRows, kTransactionRows;

inline auto families() {
  return std::array{kBitFieldRows,   kBitRows,        kBlockingRows,    kChannelRows,       kClientRows,
                    kConnectionRows, kCounterRows,    kDeadlineRows,    kHashRows,          kInfoRows,
                    kInspectionRows, kKeyRows,        kListRows,        kRangeRows,         kScriptRows,
                    kServerRows,     kSetRows,        kSettingRows,     kSortedAlgebraRows, kSortedRangeRows,
                    kSortedSetRows,  kStreamReadRows, kStreamWriteRows, kStringRows,        kTransactionRows};
extern const CommandRows kStringRows, kRangeRows, kCounterRows, kKeyRows, kDeadlineRows, kTransactionRows,
    kScriptRows, kConnectionRows, kClientRows, kServerRows, kInfoRows;
extern const CommandRows kBitRows, kBitFieldRows, kInspectionRows;
extern const CommandRows kHashRows, kSetRows, kListRows;
extern const CommandRows kSortedSetRows, kSortedRangeRows, kSortedAlgebraRows, kStreamReadRows,
    kStreamWriteRows;
extern const CommandRows kChannelRows, kBlockingRows;
extern const CommandRows kTrackingRows;

inline auto families() {
  return std::array{kInspectionRows,  kStringRows,        kRangeRows,      kBitRows,         kBitFieldRows,
                    kCounterRows,     kKeyRows,           kDeadlineRows,   kTransactionRows, kScriptRows,
                    kConnectionRows,  kClientRows,        kServerRows,     kInfoRows,        kSortedSetRows,
                    kSortedRangeRows, kSortedAlgebraRows, kStreamReadRows, kStreamWriteRows, kHashRows,
                    kSetRows,         kListRows,          kChannelRows,    kBlockingRows,    kTrackingRows};
}

// Nothing, SYNC or ASYNC. They all mean the same here.
bool is_flush_mode(Args words);
// Replies with an error inside MULTI.
bool outside_multi(const Call& call);

}  // namespace miftah::commands
