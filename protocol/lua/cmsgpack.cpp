// Lua values to MessagePack and back, with Valkey's choices. The format is left to msgpack-c's headers, whose
// packer and parser allocate nothing, so a script can be stopped anywhere in them.

#define MSGPACK_EMBED_STACK_SIZE 1000  // the levels of nesting that the parser takes
#include <msgpack/pack.h>
#include <msgpack/unpack.h>
#include <msgpack/unpack_define.h>

#include <cfloat>
#include <cmath>

#include "protocol/lua/libraries.hpp"
#include "protocol/lua/string_builder.hpp"
#include "protocol/lua/values.hpp"

namespace miftah {
namespace {

constexpr int kMaxPackedDepth = 16;  // a deeper table becomes nil, which ends a cycle

class Packer {
 public:
  explicit Packer(lua_State* lua) : lua_(lua), bytes_(lua) {
    luaL_checkstack(lua, 3 * kMaxPackedDepth + 4, "too many arguments");
  }

  void push_result() { bytes_.push_result(); }

  void value(int index, int depth) {
    const int type = lua_type(lua_, index);
    if (type == LUA_TSTRING) {
      const std::string_view text = text_at(lua_, index);
      msgpack_pack_str_with_body(&packer_, text.data(), text.size());
    } else if (type == LUA_TNUMBER) {
      number(lua_tonumber(lua_, index));
    } else if (type == LUA_TBOOLEAN) {
      lua_toboolean(lua_, index) != 0 ? msgpack_pack_true(&packer_) : msgpack_pack_false(&packer_);
    } else if (type == LUA_TTABLE && depth < kMaxPackedDepth) {
      table(index, depth);
    } else {
      msgpack_pack_nil(&packer_);
    }
  }

 private:
  static int write(void* builder, const char* bytes, std::size_t size) {
    static_cast<StringBuilder*>(builder)->append({bytes, size});
    return 0;
  }

  // The shortest form that loses nothing.
  void number(double number) {
    if (const std::int64_t whole = truncated(number); static_cast<double>(whole) == number) {
      msgpack_pack_int64(&packer_, whole);
    } else if (std::isinf(number) || (std::abs(number) <= FLT_MAX && static_cast<float>(number) == number)) {
      msgpack_pack_float(&packer_, static_cast<float>(number));
    } else {
      msgpack_pack_double(&packer_, number);
    }
  }

  // An array if its keys are 1 to n, and otherwise a map.
  void table(int index, int depth) {
    int count = 0;
    double highest = 0;
    for (lua_pushnil(lua_); lua_next(lua_, index) != 0; lua_pop(lua_, 1), ++count) {
      const double key = lua_type(lua_, -2) == LUA_TNUMBER ? lua_tonumber(lua_, -2) : 0;
      highest = std::max(highest, key >= 1 && key == std::trunc(key) ? key : HUGE_VAL);
    }
    const int top = lua_gettop(lua_);
    if (highest == count) {
      msgpack_pack_array(&packer_, count);
      for (int item = 1; item <= count; ++item, lua_pop(lua_, 1)) {
        lua_rawgeti(lua_, index, item);
        value(top + 1, depth + 1);
      }
      return;
    }
    msgpack_pack_map(&packer_, count);
    for (lua_pushnil(lua_); lua_next(lua_, index) != 0; lua_pop(lua_, 1)) {
      value(top + 1, depth + 1);
      value(top + 2, depth + 1);
    }
  }

  lua_State* lua_;
  StringBuilder bytes_;
  msgpack_packer packer_{&bytes_, write};
};

// What the parser calls. Each value goes on Lua's stack, so all that the parser need keep for one is the
// number of items in an array so far.
namespace parser {

using Items = int;

// Makes room for a value, and gives it no items, since the parser copies that number for every value.
lua_State* begin_value(lua_State** lua, Items* items) {
  *items = 0;
  luaL_checkstack(*lua, 2, "too many return values at once; use unpack_one or unpack_limit instead.");
  return *lua;
}

template <typename Number>
int on_number(lua_State** lua, Number number, Items* items) {
  lua_pushnumber(begin_value(lua, items), static_cast<lua_Number>(number));
  return 0;
}

template <bool kTruth>
int on_boolean(lua_State** lua, Items* items) {
  lua_pushboolean(begin_value(lua, items), kTruth);
  return 0;
}

int on_nil(lua_State** lua, Items* items) {
  lua_pushnil(begin_value(lua, items));
  return 0;
}

int on_str(lua_State** lua, const char* /*input*/, const char* bytes, unsigned size, Items* items) {
  lua_pushlstring(begin_value(lua, items), size > 0 ? bytes : "", size);
  return 0;
}

int on_bin(lua_State** /*lua*/, const char* /*input*/, const char* /*bytes*/, unsigned /*size*/,
           Items* /*value*/) {
  return MSGPACK_UNPACK_PARSE_ERROR;
}

// No room is reserved, since the input may announce any count.
int on_array(lua_State** lua, unsigned /*count*/, Items* items) {
  lua_newtable(begin_value(lua, items));
  return 0;
}

int on_array_item(lua_State** lua, Items* items, Items /*value*/) {
  lua_rawseti(*lua, -2, ++*items);
  return 0;
}

int on_map_item(lua_State** lua, Items* /*map*/, Items /*key*/, Items /*value*/) {
  lua_rawset(*lua, -3);
  return 0;
}

Items on_root(lua_State** /*lua*/) {
  return 0;
}

// Valkey reads the largest unsigned numbers as negative ones too.
constexpr auto on_int64 = on_number<std::int64_t>;
constexpr auto on_int8 = on_int64, on_int16 = on_int64, on_int32 = on_int64;
constexpr auto on_uint8 = on_int64, on_uint16 = on_int64, on_uint32 = on_int64, on_uint64 = on_int64;
constexpr auto on_float = on_number<double>, on_double = on_float;
constexpr auto on_true = on_boolean<true>, on_false = on_boolean<false>;
constexpr auto on_ext = on_bin;
constexpr auto on_map = on_array;

#define msgpack_unpack_struct(name) struct parse##name
#define msgpack_unpack_func(result, name) [[maybe_unused]] result parse##name
#define msgpack_unpack_callback(name) on##name
#define msgpack_unpack_object Items
#define msgpack_unpack_user lua_State*
#include <msgpack/unpack_template.h>

}  // namespace parser

// Pushes the value at `offset`, and moves past it.
void push_next(lua_State* lua, std::string_view input, std::size_t& offset) {
  parser::parse_context context;
  context.user = lua;
  parser::parse_init(&context);
  const int result = parser::parse_execute(&context, input.data(), input.size(), &offset);
  if (result == MSGPACK_UNPACK_CONTINUE) luaL_error(lua, "Missing bytes in input.");
  if (result == MSGPACK_UNPACK_NOMEM_ERROR) luaL_error(lua, "Input is nested too deeply.");
  if (result < 0) luaL_error(lua, "Bad data format in input.");
}

// Returns the next offset, or -1 at the end, and then the values. Two zeros ask for all values and no offset.
int unpack_from(lua_State* lua, lua_Integer limit, lua_Integer start) {
  const std::string_view input = checked_text(lua, 1);
  const auto size = static_cast<int>(input.size());
  if (start < 0 || limit < 0) {
    luaL_error(lua, "Invalid request to unpack with offset of %d and limit of %d.", static_cast<int>(start),
               size);
  }
  if (start > size)
    luaL_error(lua, "Start offset %d greater than input length %d.", static_cast<int>(start), size);

  const bool all = limit == 0 && start == 0;
  lua_settop(lua, 1);
  std::size_t offset = start;
  while (offset < input.size() && (all || limit-- > 0)) push_next(lua, input, offset);
  if (!all) {
    lua_pushinteger(lua, offset == input.size() ? -1 : static_cast<lua_Integer>(offset));
    lua_insert(lua, 2);
  }
  return lua_gettop(lua) - 1;
}

int unpack(lua_State* lua) {
  return unpack_from(lua, 0, 0);
}

int unpack_one(lua_State* lua) {
  return unpack_from(lua, 1, luaL_optinteger(lua, 2, 0));
}

int unpack_limit(lua_State* lua) {
  const lua_Integer limit = luaL_checkinteger(lua, 2);
  return unpack_from(lua, limit, luaL_optinteger(lua, 3, 0));
}

int pack(lua_State* lua) {
  const int count = lua_gettop(lua);
  if (count == 0) return luaL_argerror(lua, 0, "MessagePack pack needs input.");
  Packer packer(lua);
  for (int index = 1; index <= count; ++index) packer.value(index, 0);
  packer.push_result();
  return 1;
}

}  // namespace

int open_cmsgpack(lua_State* lua) {
  constexpr auto kFunctions = std::to_array<luaL_Reg>(
      {{"pack", pack}, {"unpack", unpack}, {"unpack_one", unpack_one}, {"unpack_limit", unpack_limit}, {}});
  lua_newtable(lua);
  luaL_register(lua, nullptr, kFunctions.data());
  return 1;
}

}  // namespace miftah
