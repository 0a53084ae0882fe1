#pragma once

// The arguments of SCAN, HSCAN, SSCAN and ZSCAN.

#include "protocol/call.hpp"

namespace miftah::commands {

struct Search {
  std::string_view pattern = "*";
  std::size_t effort = 10;        // how many keys or elements to look at
  std::optional<Type> type = {};  // of the keys that are wanted
  bool with_values = true;
};

// These two reply with an error if the words are wrong.
std::optional<Cursor> read_cursor(const Call& call, std::size_t index);
// `within` is the type of the collection that is searched, or nothing if the keys are.
std::optional<Search> read_search(const Call& call, std::optional<Type> within = {});

}  // namespace miftah::commands
