// What tools ask in order to find large keys and busy ones.

#include "protocol/collections/sampling.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

// Picks among the keys that follow a random position. Taking the first would favour those after a gap.
void randomkey(const Call& call) {
  constexpr std::size_t kCandidates = 32;
  constexpr std::size_t kMostLookedAt = 16'384;  // in case nearly all are due, and not swept yet
  Scratch<sizeof(Entry) * Index::kSegmentSlots> scratch(call.store().memory());
  Entries seen(&scratch);
  seen.reserve(Index::kSegmentSlots);
  Dice dice(call);
  const Cursor start = dice.below(kEndCursor);
  Cursor passed = 0;
  Record chosen;
  for (std::size_t live = 0, looked = 0; live < kCandidates && looked < kMostLookedAt && passed < kEndCursor;
       looked += std::max(seen.size(), kCandidates)) {
    const Cursor cursor = (start + passed) % kEndCursor;
    seen.clear();
    passed += call.store().walk(call.db(), cursor, kCandidates, seen) - cursor;
    for (const Entry& key : seen) {
      const bool is_second_visit = passed > kEndCursor && position_of(key.hash) >= start;
      if (is_second_visit || key.record.deadline() < call.store().now()) continue;
      if (dice.below(++live) == 0) chosen = key.record;
    }
  }
  chosen ? call.reply.text(chosen.key()) : call.reply.null();
}

// SAMPLES is checked and has no effect, since the size is known without sampling.
void memory_usage(const Call& call) {
  for (std::size_t i = 3; i < call.args.size(); i += 2) {
    if (!is_word(call.args[i], "samples") || i + 1 == call.args.size()) return call.reply.error(kSyntaxError);
    const std::optional<std::int64_t> samples = call.integer(i + 1);
    if (!samples) return;
    if (*samples < 0) return call.reply.error(kSyntaxError);
  }
  const std::optional<Store::Footprint> footprint = call.store().footprint(call.key);
  footprint ? call.reply.integer(static_cast<std::int64_t>(footprint->bytes)) : call.reply.null();
}

void object_freq(const Call& call) {
  const std::optional<Store::Footprint> footprint = call.store().footprint(call.key);
  if (!footprint) return call.reply.null();
  if (!call.service.room.evicts()) {
    return call.reply.error("ERR access frequency is tracked only with --evict");
  }
  call.reply.integer(footprint->heat);
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"randomkey",    0, 0,     kNoKeys, Reads,  randomkey, kSlow},
  {"memory",       1, kMany, kNoKeys, NoData, nullptr, kHasSubcommands},
  {"memory|usage", 2, kMany, {2, 2},  Reads,  memory_usage},
  {"object",       1, kMany, kNoKeys, NoData, nullptr, kHasSubcommands},
  {"object|freq",  2, 2,     {2, 2},  Reads,  object_freq},
});
// clang-format on

}  // namespace

constinit const CommandRows kInspectionRows = kRows;

}  // namespace miftah::commands
