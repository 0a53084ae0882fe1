#pragma once

// Conversions between Lua values and replies, as Valkey makes them. They are for use inside LuaState::run(),
// and any of them may raise a Lua error.

#include <optional>
#include <string_view>

#include "protocol/reply.hpp"

struct lua_State;

namespace miftah {

// The string or number at this index as text, or else nothing.
std::string_view text_at(lua_State* lua, int index);
// Turns each number on the stack into a command's word, which keeps all its digits.
void spell_out_numbers(lua_State* lua);
// The message, if the top value is a table such as {err = "..."}.
std::optional<std::string_view> error_in_table(lua_State* lua);

// Takes one RESP2 reply off the front of `reply` and pushes its value.
void push_reply(lua_State* lua, std::string_view& reply);
// Pops the top value.
void reply_with_value(lua_State* lua, Reply& reply);

}  // namespace miftah
