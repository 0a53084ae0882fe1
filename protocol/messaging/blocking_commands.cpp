// The pops that wait for an element.

#include "protocol/collections/lists.hpp"
#include "protocol/collections/sorted_sets.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/commands/numbers.hpp"
#include "protocol/messaging/messaging.hpp"

namespace miftah::commands {
namespace {

// Seconds, which may have a fraction. Replies with an error if the word is wrong.
std::optional<Millis> read_timeout(const Call& call, std::size_t index) {
  const auto timeout = parse_timeout(call.args[index], TimeoutIn::Seconds, call.store().now());
  if (timeout) return *timeout;
  call.reply.error(timeout.error());
  return std::nullopt;
}

void block(const Call& call, Args keys, Type type, Millis timeout) {
  call.service.messaging().blocking.block(call, {keys, type, timeout});
}

Args keys_before_timeout(const Call& call) {
  return call.args.subspan(1, call.args.size() - 2);
}

template <End kEnd>
void pop_element(const Call& call) {
  const std::optional<Millis> timeout = read_timeout(call, call.args.size() - 1);
  if (!timeout) return;
  const auto pop = [&](Collection& list) { pop_elements(call, list, kEnd, 1); };
  if (pop_from_first(call, keys_before_timeout(call), Type::List, pop)) return;
  block(call, keys_before_timeout(call), Type::List, *timeout);
}

template <Direction kDirection>
void pop_member(const Call& call) {
  const std::optional<Millis> timeout = read_timeout(call, call.args.size() - 1);
  if (!timeout) return;
  const auto pop = [&](Collection& set) {
    const std::size_t rank = kDirection == Direction::Ascending ? 0 : set.size() - 1;
    write_member(call.reply, Scores::Flat, set.at(rank));
    call.reply.output().require_whole();
    set.erase(rank, 1);
  };
  if (pop_from_first(call, keys_before_timeout(call), Type::SortedSet, pop, 3)) return;
  block(call, keys_before_timeout(call), Type::SortedSet, *timeout);
}

void move_or_block(const Call& call, End from, End to) {
  const std::optional<Millis> timeout = read_timeout(call, call.args.size() - 1);
  if (!timeout || move_element(call, from, to)) return;
  call.may_wait() ? block(call, call.args.subspan(1, 1), Type::List, *timeout) : call.reply.null();
}

void blmove(const Call& call) {
  const std::optional<End> from = read_end(call, 3);
  if (!from) return;
  if (const std::optional<End> to = read_end(call, 4)) move_or_block(call, *from, *to);
}

void brpoplpush(const Call& call) {
  move_or_block(call, End::Right, End::Left);
}

template <Type kType>
void pop_several(const Call& call) {
  constexpr bool kIsList = kType == Type::List;
  const auto pop = read_multi_pop(call, 2, kIsList ? "left" : "min", kIsList ? "right" : "max");
  if (!pop) return;
  const std::optional<Millis> timeout = read_timeout(call, 1);
  if (!timeout) return;
  const Direction direction = pop->from_back ? Direction::Descending : Direction::Ascending;
  if (kIsList ? pop_from_first_list(call, *pop) : pop_members(call, pop->keys, direction, pop->count)) return;
  block(call, pop->keys, kType, *timeout);
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"blpop",      2, kMany, {1, -2},         Changes, pop_element<End::Left>, kNeedsNoUndo},
  {"brpop",      2, kMany, {1, -2},         Changes, pop_element<End::Right>, kNeedsNoUndo},
  {"blmove",     5, 5,     kTwoKeys,        Adds,    blmove},
  {"brpoplpush", 3, 3,     kTwoKeys,        Adds,    brpoplpush},
  {"blmpop",     4, kMany, {.count_at = 2}, Changes, pop_several<Type::List>, kNeedsNoUndo},
  {"bzpopmin",   2, kMany, {1, -2},         Changes, pop_member<Direction::Ascending>, kNeedsNoUndo},
  {"bzpopmax",   2, kMany, {1, -2},         Changes, pop_member<Direction::Descending>, kNeedsNoUndo},
  {"bzmpop",     4, kMany, {.count_at = 2}, Changes, pop_several<Type::SortedSet>, kNeedsNoUndo},
});
// clang-format on

}  // namespace

constinit const CommandRows kBlockingRows = kRows;

}  // namespace miftah::commands
