#include "protocol/lua/values.hpp"

#include <fmt/format.h>

#include <cmath>
#include <lua.hpp>

#include "protocol/lua/state.hpp"
#include "protocol/text.hpp"

namespace miftah {
namespace {

constexpr int kMaxDepth = 128;
// Tables that share their parts can describe a result far larger than the script's memory.
constexpr std::size_t kMaxResultBytes = 128 * kMiB;
constexpr std::size_t kMaxResultValues = 8 * kMiB;

std::int64_t truncated(double number) {
  return std::abs(number) < 0x1p63 ? static_cast<std::int64_t>(number)
                                   : std::numeric_limits<std::int64_t>::min();
}

// A number with all its digits. It allocates nothing, and so needs no shield.
class Digits {
 public:
  explicit Digits(double number) {
    char* const start = bytes_.data();
    if (std::isnan(number)) number = std::abs(number);  // its sign depends on the processor
    const bool whole = std::abs(number) <= 0x1p62 && number == std::trunc(number);
    size_ = (whole ? fmt::format_to(start, "{}", truncated(number)) : fmt::format_to(start, "{}", number)) -
            start;
    if (text().find("e-0") == std::string_view::npos) return;
    bytes_[size_ - 2] = bytes_[size_ - 1];  // Valkey does not pad an exponent
    --size_;
  }

  std::string_view text() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, 32> bytes_{};
  std::size_t size_;
};

// Pushes the top table's field and returns true if it has this type. No metamethod runs.
bool push_field(lua_State* lua, const char* name, int type) {
  lua_pushstring(lua, name);
  lua_rawget(lua, -2);
  if (lua_type(lua, -1) == type) return true;
  lua_pop(lua, 1);
  return false;
}

// The table keeps the string alive.
std::optional<std::string_view> text_field(lua_State* lua, const char* name) {
  if (!push_field(lua, name, LUA_TSTRING)) return std::nullopt;
  const std::string_view text = text_at(lua, -1);
  lua_pop(lua, 1);
  return text;
}

class Encoder {
 public:
  Encoder(lua_State* lua, Reply& reply)
      : lua_(lua), state_(LuaState::of(lua)), reply_(reply), start_(written()) {}

  void pop_value(int depth) {
    if (depth > kMaxDepth) luaL_error(lua_, "the script's result is nested too deeply, or is cyclic");
    luaL_checkstack(lua_, 4, "result");
    const int top = lua_gettop(lua_);
    const int type = lua_type(lua_, -1);
    if (type == LUA_TTABLE) {
      table(depth);
    } else if (type == LUA_TSTRING) {
      write([&] { reply_.text(text_at(lua_, -1)); });
    } else if (type == LUA_TNUMBER) {
      write([&] { reply_.integer(truncated(lua_tonumber(lua_, -1))); });
    } else {
      write([&] { type == LUA_TBOOLEAN&& lua_toboolean(lua_, -1) != 0 ? reply_.integer(1) : reply_.null(); });
    }
    lua_settop(lua_, top - 1);
  }

 private:
  std::size_t written() const { return reply_.output().size() + reply_.output().left_out(); }

  template <typename Write>
  void write(const Write& one_value) {
    state_.shield([&] {
      one_value();
      if (++values_ > kMaxResultValues || written() - start_ > kMaxResultBytes) {
        stop_script("its result is too large");
      }
    });
  }

  void table(int depth) {
    if (const auto error = text_field(lua_, "err")) {
      return write([&] { reply_.error(error->substr(error->starts_with('-') ? 1 : 0)); });
    }
    if (const auto status = text_field(lua_, "ok")) return write([&] { reply_.status(*status); });
    if (push_field(lua_, "double", LUA_TNUMBER)) {
      return write([&] { reply_.typed(',', Digits(lua_tonumber(lua_, -1)).text()); });
    }
    if (const auto digits = text_field(lua_, "big_number")) return write([&] { reply_.typed('(', *digits); });
    if (push_field(lua_, "verbatim_string", LUA_TTABLE)) {
      const auto format = text_field(lua_, "format");
      const auto text = text_field(lua_, "string");
      if (format && text) return write([&] { reply_.verbatim(*text, *format); });
      lua_pop(lua_, 1);
    }
    if (push_field(lua_, "map", LUA_TTABLE)) return entries(depth, true);
    if (push_field(lua_, "set", LUA_TTABLE)) return entries(depth, false);

    int count = 0;  // up to the first nil
    for (; lua_rawgeti(lua_, -1, count + 1), !lua_isnil(lua_, -1); ++count) lua_pop(lua_, 1);
    lua_pop(lua_, 1);
    write([&] { reply_.array(count); });
    for (int index = 1; index <= count; ++index) {
      lua_rawgeti(lua_, -1, index);
      pop_value(depth + 1);
    }
  }

  void entries(int depth, bool with_values) {
    std::size_t count = 0;
    for (lua_pushnil(lua_); lua_next(lua_, -2) != 0; lua_pop(lua_, 1)) ++count;
    write([&] { with_values ? reply_.map(count) : reply_.set(count); });
    for (lua_pushnil(lua_); lua_next(lua_, -2) != 0;) {
      lua_pushvalue(lua_, -2);
      pop_value(depth + 1);
      with_values ? pop_value(depth + 1) : lua_pop(lua_, 1);
    }
  }

  lua_State* lua_;
  LuaState& state_;
  Reply& reply_;
  std::size_t start_;
  std::size_t values_ = 0;
};

}  // namespace

std::string_view text_at(lua_State* lua, int index) {
  std::size_t size = 0;
  const char* bytes = lua_tolstring(lua, index, &size);
  return bytes == nullptr ? "" : std::string_view(bytes, size);
}

void spell_out_numbers(lua_State* lua) {
  for (int index = lua_gettop(lua); index > 0; --index) {
    if (lua_type(lua, index) != LUA_TNUMBER) continue;
    const Digits digits(lua_tonumber(lua, index));
    lua_pushlstring(lua, digits.text().data(), digits.text().size());
    lua_replace(lua, index);
  }
}

std::optional<std::string_view> error_in_table(lua_State* lua) {
  return lua_istable(lua, -1) ? text_field(lua, "err") : std::nullopt;
}

void push_reply(lua_State* lua, std::string_view& reply) {
  const char type = reply.front();
  const std::string_view line = reply.substr(1, reply.find('\r') - 1);
  reply.remove_prefix(line.size() + 3);
  luaL_checkstack(lua, 2, "reply");
  if (type == '+' || type == '-') {
    lua_createtable(lua, 0, 1);
    lua_pushlstring(lua, line.data(), line.size());
    return lua_setfield(lua, -2, type == '+' ? "ok" : "err");
  }
  const std::int64_t number = parse_integer(line).value_or(0);
  if (type == ':') return lua_pushnumber(lua, static_cast<lua_Number>(number));
  if (number < 0) return lua_pushboolean(lua, 0);
  if (type == '$') {
    lua_pushlstring(lua, reply.data(), number);
    return reply.remove_prefix(number + 2);
  }
  lua_createtable(lua, static_cast<int>(number), 0);
  for (int index = 1; index <= number; ++index) {
    push_reply(lua, reply);
    lua_rawseti(lua, -2, index);
  }
}

void reply_with_value(lua_State* lua, Reply& reply) {
  Encoder(lua, reply).pop_value(0);
}

}  // namespace miftah
