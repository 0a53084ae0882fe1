#include "protocol/lua/values.hpp"

#include <fmt/compile.h>

#include <charconv>
#include <cmath>
#include <lua.hpp>

#include "protocol/lua/state.hpp"

namespace miftah {
namespace {

constexpr int kMaxDepth = 128;
// Tables that share their parts can describe a result far larger than the script's memory.
constexpr std::size_t kMaxResultBytes = 128 * kMiB;
constexpr std::size_t kMaxResultValues = 8 * kMiB;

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
  Encoder(lua_State* lua, Reply& reply, Dialect script_dialect)
      : lua_(lua),
        state_(LuaState::of(lua)),
        reply_(reply),
        script_dialect_(script_dialect),
        start_(written()) {}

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
    } else if (type == LUA_TBOOLEAN) {
      write([&] { boolean(lua_toboolean(lua_, -1) != 0); });
    } else {
      write([&] { reply_.null(); });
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

  void boolean(bool truth) {
    if (script_dialect_ != Dialect::Resp3) return truth ? reply_.integer(1) : reply_.null();
    reply_.is_resp3() ? reply_.typed('#', truth ? "t" : "f") : reply_.integer(truth ? 1 : 0);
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
  Dialect script_dialect_;
  std::size_t start_;
  std::size_t values_ = 0;
};

void push_text(lua_State* lua, std::string_view text) {
  lua_pushlstring(lua, text.data(), text.size());
}

// Replaces the top value with {name = value}.
void wrap(lua_State* lua, std::string_view name) {
  lua_createtable(lua, 0, 1);
  push_text(lua, name);
  lua_pushvalue(lua, -3);
  lua_rawset(lua, -3);
  lua_replace(lua, -2);
}

// A reply whose first line gives a length or a count.
void push_sized(lua_State* lua, char type, std::int64_t size, std::string_view& rest) {
  if (size < 0) return lua_pushboolean(lua, 0);
  if (type == '$' || type == '=') {
    const std::string_view text = rest.substr(0, size);
    rest.remove_prefix(size + 2);
    if (type == '$') return push_text(lua, text);
    push_text(lua, text.substr(0, 3));
    wrap(lua, "format");
    push_text(lua, text.substr(4));
    lua_setfield(lua, -2, "string");
    return wrap(lua, "verbatim_string");
  }
  const auto count = static_cast<int>(size);
  if (type == '*') {
    lua_createtable(lua, count, 0);
    for (int index = 1; index <= count; ++index) {
      push_reply(lua, rest);
      lua_rawseti(lua, -2, index);
    }
    return;
  }
  lua_createtable(lua, 0, count);
  for (int index = 0; index < count; ++index) {
    push_reply(lua, rest);
    type == '%' ? push_reply(lua, rest) : lua_pushboolean(lua, 1);
    lua_rawset(lua, -3);
  }
  wrap(lua, type == '%' ? "map" : "set");
}

template <typename Number>
Number number_in(std::string_view line) {
  Number number = 0;
  std::from_chars(line.data(), line.data() + line.size(), number);
  return number;
}

}  // namespace

std::int64_t truncated(double number) {
  return std::abs(number) < 0x1p63 ? static_cast<std::int64_t>(number)
                                   : std::numeric_limits<std::int64_t>::min();
}

Digits::Digits(double number) {
  char* const start = bytes_.data();
  if (const std::int64_t whole = truncated(number);
      std::abs(number) <= 0x1p62 && static_cast<double>(whole) == number) {
    size_ = std::to_chars(start, start + bytes_.size(), whole).ptr - start;
    return;
  }
  if (std::isnan(number)) number = std::abs(number);  // its sign depends on the processor
  size_ = fmt::format_to(start, FMT_COMPILE("{}"), number) - start;
  if (!text().substr(0, size_ - 1).ends_with("e-0")) return;
  bytes_[size_ - 2] = bytes_[size_ - 1];  // Valkey does not pad an exponent
  --size_;
}

std::string_view text_at(lua_State* lua, int index) {
  std::size_t size = 0;
  const char* bytes = lua_tolstring(lua, index, &size);
  return bytes == nullptr ? "" : std::string_view(bytes, size);
}

std::string_view checked_text(lua_State* lua, int index) {
  std::size_t size = 0;
  const char* bytes = luaL_checklstring(lua, index, &size);
  return {bytes, size};
}

std::optional<std::string_view> error_in_table(lua_State* lua) {
  return lua_istable(lua, -1) ? text_field(lua, "err") : std::nullopt;
}

void push_reply(lua_State* lua, std::string_view& reply) {
  const char type = reply.front();
  const std::string_view line = reply.substr(1, reply.find('\r') - 1);
  reply.remove_prefix(line.size() + 3);
  luaL_checkstack(lua, 4, "reply");
  switch (type) {
    case '+':
    case '-': push_text(lua, line); return wrap(lua, type == '+' ? "ok" : "err");
    case ':': return lua_pushnumber(lua, static_cast<lua_Number>(number_in<std::int64_t>(line)));
    case ',': lua_pushnumber(lua, number_in<double>(line)); return wrap(lua, "double");
    case '_': return lua_pushnil(lua);
    default:  // no command answers with a boolean or a big number
      return push_sized(lua, type, number_in<std::int64_t>(line), reply);
  }
}

void reply_with_value(lua_State* lua, Reply& reply, Dialect script_dialect) {
  Encoder(lua, reply, script_dialect).pop_value(0);
}

}  // namespace miftah
