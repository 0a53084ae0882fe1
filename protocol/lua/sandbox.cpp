#include "protocol/lua/sandbox.hpp"

#include <spdlog/spdlog.h>

#include <charconv>
#include <cmath>
#include <lua.hpp>
#include <string_view>

#include "protocol/lua/libraries.hpp"
#include "protocol/lua/scripts.hpp"
#include "protocol/lua/state.hpp"
#include "protocol/lua/values.hpp"
#include "protocol/text.hpp"

namespace miftah {
namespace {

constexpr std::size_t kMaxLoggedBytes = kKiB;

constexpr std::string_view kPrelude = R"lua(
local call, protected_call, set_resp, changed, sha1hex, log, depth_checked, with_quick_decimals,
      open_cjson, open_cmsgpack, open_struct, seed = ...
local error, type, rawget, raw_pcall = error, type, rawget, pcall

local function refuse() error("Attempt to modify a readonly table", 2) end

-- Userdata, because rawset and table.insert would write through a table that stood guard.
local function sealed(contents)
  local proxy = newproxy(true)
  local meta = getmetatable(proxy)
  meta.__index, meta.__newindex, meta.__metatable = contents, refuse, false
  return proxy
end

local api = {call = call, pcall = protected_call, sha1hex = sha1hex,
             LOG_DEBUG = 0, LOG_VERBOSE = 1, LOG_NOTICE = 2, LOG_WARNING = 3,
             REPL_NONE = 0, REPL_AOF = 1, REPL_SLAVE = 2, REPL_REPLICA = 2, REPL_ALL = 3}
-- Scripts from before Redis 7 call this to have their outcomes recorded, which here they always are.
function api.replicate_commands() return true end
function api.status_reply(...)
  local text = ...
  if select("#", ...) ~= 1 or type(text) ~= "string" then return {err = "ERR wrong number or type of arguments"} end
  return {ok = text}
end
function api.error_reply(...)
  local checked = api.status_reply(...)
  if checked.err then return checked end
  local text = checked.ok:gsub("^%-", "")
  local code, message = text:match("^([^ ]*) (.*)$")
  return {err = (code or "ERR") .. " " .. (message or text):match("^[\r\n]*(.-)[\r\n]*$")}
end

local function fail(message) error({err = "ERR " .. message}) end
local function whole_between(low, high, value, complaint)
  local number = math.modf(tonumber(value) or 0)
  return number >= low and number <= high and number or fail(complaint)
end
function api.log(...)
  if select("#", ...) < 2 then fail("server.log() requires two arguments or more.") end
  if not tonumber((...)) then fail("First argument must be a number (log level).") end
  log(whole_between(0, 3, ..., "Invalid log level."), select(2, ...))
end
function api.setresp(...)
  if select("#", ...) ~= 1 then fail("server.setresp() requires one argument.") end
  set_resp(whole_between(2, 3, ..., "RESP version must be 2 or 3."))
end
-- Every write is recorded, whatever the script asks for.
function api.set_repl(...)
  if select("#", ...) ~= 1 then fail("server.set_repl() requires one argument.") end
  whole_between(0, 3, ..., "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
end

local randomseed = math.randomseed
randomseed(seed)
function math.randomseed(number)
  changed()
  randomseed(number)
end
-- These call back into Lua from C, and LuaJIT does not bound the C stack that such recursion takes.
string.gsub, string.format = depth_checked(string.gsub), depth_checked(string.format)
table.sort = depth_checked(table.sort)
tonumber = with_quick_decimals(tonumber)
-- Lua 5.1 still has these names from 5.0.
math.mod, string.gfind = math.fmod, string.gmatch
string.dump = nil
getmetatable("").__metatable = false

local globals = {redis = sealed(api), server = sealed(api)}
for name in ("string table math bit"):gmatch("%S+") do globals[name] = sealed(_G[name]) end
for name in ([[_VERSION assert error getmetatable ipairs next pairs rawequal rawget rawset select setmetatable
               tonumber tostring type unpack]]):gmatch("%S+") do
  globals[name] = _G[name]
end

-- A failed redis.call raises a table, but scripts expect pcall to give them its text.
local function unwrap(succeeded, ...)
  local problem = ...
  if not succeeded and type(problem) == "table" and type(rawget(problem, "err")) == "string" then
    return false, problem.err
  end
  return succeeded, ...
end
function globals.pcall(...) return unwrap(raw_pcall(...)) end

-- The handler runs once the stack has unwound, which only the debug library could tell.
local function handle(handler, succeeded, ...)
  if succeeded then return true, ... end
  local handled, result = raw_pcall(handler, (...))
  if handled then return false, result end
  return false, "error in error handling"
end
function globals.xpcall(work, ...)
  if select("#", ...) == 0 then error("bad argument #2 to 'xpcall' (value expected)", 2) end
  return handle(..., raw_pcall(work))
end

-- These are opened when a script first names them.
local openers = {cmsgpack = open_cmsgpack, struct = open_struct}
function openers.cjson()
  local cjson = open_cjson()
  local harmless = {encode = cjson.encode, decode = cjson.decode, null = cjson.null, new = cjson.new}
  return setmetatable(harmless, {__index = function(_, setting)
    changed()
    return cjson[setting]
  end})
end

local function reset(new_seed)
  randomseed(new_seed)
  globals.cjson = nil
end

globals._G = sealed(globals)
setmetatable(globals, {__index = function(_, name)
  if not openers[name] then
    error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
  end
  globals[name] = sealed(openers[name]())
  return globals[name]
end})
return reset, globals, setmetatable({}, {__index = globals, __newindex = refuse})
)lua";

int sha1hex(lua_State* lua) {
  if (lua_gettop(lua) != 1) return luaL_error(lua, "wrong number of arguments");
  const Digest digest = sha1_hex(text_at(lua, 1));
  lua_pushlstring(lua, digest.data(), digest.size());
  return 1;
}

// Takes a level from 0 to 3, and the words of a message.
int write_log(lua_State* lua) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::debug, spdlog::level::info,
                               spdlog::level::warn};
  const spdlog::level::level_enum level = kLevels[lua_tointeger(lua, 1)];
  const int count = lua_gettop(lua);
  for (int index = 2; index <= count; ++index) text_at(lua, index);  // a number allocates as it becomes text
  LuaState::of(lua).shield([&] {
    if (!spdlog::should_log(level)) return;
    std::string message;
    for (int index = 2; index <= count && message.size() < kMaxLoggedBytes; ++index) {
      if (lua_type(lua, index) != LUA_TSTRING) continue;
      message += ' ';
      message += printable(text_at(lua, index), kMaxLoggedBytes - message.size());
    }
    spdlog::log(level, "script:{}", message);
  });
  return 0;
}

int check_depth_and_call(lua_State* lua) {
  LuaState::of(lua).check_stack_depth();
  return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

// Wraps a library function that is written in C and has no upvalues.
int depth_checked(lua_State* lua) {
  lua_pushcclosure(lua, check_depth_and_call, 1);
  return 1;
}

int to_number(lua_State* lua) {
  if (const lua_Integer base = luaL_optinteger(lua, 2, 10); base != 10) {
    luaL_checkstring(lua, 1);  // checked here, so that an error names the script's line
    luaL_argcheck(lua, base >= 2 && base <= 36, 2, "base out of range");
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, 1);
    return 1;
  }
  luaL_checkany(lua, 1);
  const std::string_view text = lua_type(lua, 1) == LUA_TSTRING ? text_at(lua, 1) : "";
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end() && std::isfinite(number)) {
    lua_pushnumber(lua, number);
  } else {
    lua_isnumber(lua, 1) != 0 ? lua_pushnumber(lua, lua_tonumber(lua, 1)) : lua_pushnil(lua);
  }
  return 1;
}

// Wraps tonumber, which reads a fraction by long division.
int with_quick_decimals(lua_State* lua) {
  lua_pushcclosure(lua, to_number, 1);
  return 1;
}

}  // namespace

Sandbox build_sandbox(lua_State* lua, const Natives& natives, unsigned random_seed) {
  // The jit library is never opened, so the compiler stays off: its code would lie outside the arena.
  for (const lua_CFunction open : {luaopen_base, luaopen_string, luaopen_table, luaopen_math, luaopen_bit}) {
    lua_pushcfunction(lua, open);
    lua_call(lua, 0, 0);
  }
  if (luaL_loadbuffer(lua, kPrelude.data(), kPrelude.size(), "=sandbox") != 0) lua_error(lua);
  for (const int raises : {1, 0}) {
    lua_pushboolean(lua, raises);
    lua_pushcclosure(lua, natives.call, 1);
  }
  for (const lua_CFunction native : {natives.set_resp, natives.changed, sha1hex, write_log, depth_checked,
                                     with_quick_decimals, open_cjson, open_cmsgpack, open_struct}) {
    lua_pushcfunction(lua, native);
  }
  lua_pushnumber(lua, random_seed);
  lua_call(lua, 12, 3);
  lua_replace(lua, LUA_GLOBALSINDEX);
  const int globals = luaL_ref(lua, LUA_REGISTRYINDEX);
  return {.globals = globals, .reset = luaL_ref(lua, LUA_REGISTRYINDEX)};
}

}  // namespace miftah
