#pragma once

// The handlers, each file with its own rows of the command table. A handler may assume its row's arity, and
// writes exactly one reply. If that is an error, it has changed nothing. It need not think of memory: what
// cannot get any throws NoRoom, and the attempt is undone.

#include "protocol/call.hpp"

namespace miftah::commands {

extern const CommandRows kBitFieldRows, kBitRows, kBlockingRows, kChannelRows, kClientRows, kClusterRows,
    kConnectionRows, kControlRows, kCounterRows, kDeadlineRows, kDiagnosisRows, kHashRows, kInfoRows,
    kInspectionRows, kKeyRows, kListRows, kRangeRows, kReplicationRows, kScriptRows, kServerRows, kSetRows,
    kSettingRows, kSortedAlgebraRows, kSortedRangeRows, kSortedSetRows, kStreamReadRows, kStreamWriteRows,
    kStringRows, kTrackingRows, kTransactionRows;

inline auto families() {
  return std::array{
      kBitFieldRows,   kBitRows,         kBlockingRows,      kChannelRows,     kClientRows,
      kClusterRows,    kConnectionRows,  kControlRows,       kCounterRows,     kDeadlineRows,
      kDiagnosisRows,  kHashRows,        kInfoRows,          kInspectionRows,  kKeyRows,
      kListRows,       kRangeRows,       kReplicationRows,   kScriptRows,      kServerRows,
      kSetRows,        kSettingRows,     kSortedAlgebraRows, kSortedRangeRows, kSortedSetRows,
      kStreamReadRows, kStreamWriteRows, kStringRows,        kTrackingRows,    kTransactionRows};
}

// Nothing, SYNC or ASYNC. They all mean the same here.
bool is_flush_mode(Args words);
// Replies with an error inside MULTI.
bool outside_multi(const Call& call);

}  // namespace miftah::commands
