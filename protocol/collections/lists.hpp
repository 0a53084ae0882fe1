#pragma once

// Taking from lists, apart from what to answer when there is nothing to take.

#include "protocol/collections/multi_pop.hpp"

namespace miftah::commands {

enum class End : bool { Left, Right };

// Replies with an error unless the word is LEFT or RIGHT.
std::optional<End> read_end(const Call& call, std::size_t index);

// Replies with `count` elements, but no header, and removes them. There must be that many.
void pop_elements(const Call& call, Collection& list, End end, std::size_t count);

// These two return false, having done nothing, if there is no list to take from. Otherwise they have replied,
// perhaps with an error.

// From the first of the keys that exists. The reply is that key and an array.
bool pop_from_first_list(const Call& call, const MultiPop& pop);
// From the command's first key to its second. The attempt must be undoable.
bool move_element(const Call& call, End from, End to);

}  // namespace miftah::commands
