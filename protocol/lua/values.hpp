#pragma once

// Conversions between Lua values and replies, as Valkey makes them. Any of these may raise a Lua error.

#include <optional>
#include <string_view>

#include "protocol/reply.hpp"

struct lua_State;
struct lua_Debug;

namespace miftah {

// The string or number at this index as text, or else nothing.
std::string_view text_at(lua_State* lua, int index);
// The same as a command's word: a number keeps all its digits.
std::optional<std::string_view> word_at(lua_State* lua, int index);
// The message, if the top value is a table such as {err = "..."}.
std::optional<std::string_view> error_in_table(lua_State* lua);

// Takes one RESP2 reply off the front of `reply` and pushes its value.
void push_reply(lua_State* lua, std::string_view& reply);
// Pops the top value. `check` is called for each table, and may raise an error to stop a long walk.
void reply_with_value(lua_State* lua, Reply& reply, void (*check)(lua_State*, lua_Debug*));

}  // namespace miftah
