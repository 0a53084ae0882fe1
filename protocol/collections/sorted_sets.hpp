#pragma once

// What the commands of sorted sets share.

#include "protocol/collections/common.hpp"

namespace miftah::commands {

// How a list of members shows their scores.
enum class Scores : std::uint8_t { Hidden, Flat, Paired };

// What WITHSCORES means in the client's dialect.
inline Scores shown_scores(const Reply& reply) {
  return reply.is_resp3() ? Scores::Paired : Scores::Flat;
}

inline void begin_members(Reply& reply, Scores scores, std::size_t count) {
  reply.array(scores == Scores::Flat ? 2 * count : count);
}

inline void write_member(Reply& reply, Scores scores, Element element) {
  if (scores == Scores::Paired) reply.array(2);
  reply.text(element.field);
  if (scores != Scores::Hidden) reply.number(element.score());
}

// Negative zero is kept as zero, as in Valkey's small sorted sets.
inline PackedScore pack_score(double score) {
  return PackedScore(score + 0.0);
}

enum class Direction : bool { Ascending, Descending };

// Pops up to `count` members from the first of the keys that has any, and replies as ZMPOP does. Returns
// false, without a reply, if none has. An error counts as a reply.
bool pop_members(const Call& call, Args keys, Direction direction, std::size_t count);

}  // namespace miftah::commands
