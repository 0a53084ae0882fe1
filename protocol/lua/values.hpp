#pragma once

// Conversions between Lua values and replies, as Valkey makes them. They are for use inside LuaState::run(),
// and any of them may raise a Lua error.

#include <array>
#include <optional>
#include <string_view>

#include "protocol/reply.hpp"

struct lua_State;

namespace miftah {

// The whole part, or the lowest 64-bit number if that does not fit.
std::int64_t truncated(double number);

// A number with all its digits. It allocates nothing, and so needs no shield.
class Digits {
 public:
  explicit Digits(double number);
  std::string_view text() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 32> bytes_{};
  std::size_t size_;
};

// The string or number at this index as text, or else nothing.
std::string_view text_at(lua_State* lua, int index);
// The same for a function's argument, which must be one of those.
std::string_view checked_text(lua_State* lua, int index);
// The message, if the top value is a table such as {err = "..."}.
std::optional<std::string_view> error_in_table(lua_State* lua);

// Takes one reply off the front of `reply` and pushes its value.
void push_reply(lua_State* lua, std::string_view& reply);
// Pops the top value. What becomes of a boolean depends on the dialect that the script chose.
void reply_with_value(lua_State* lua, Reply& reply, Dialect script_dialect);

}  // namespace miftah
