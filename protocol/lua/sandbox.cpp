#include "protocol/lua/sandbox.hpp"

#include <lua.hpp>
#include <string_view>

#include "protocol/lua/state.hpp"

namespace miftah {
namespace {

constexpr std::string_view kPrelude = R"lua(
local call, protected_call, sha1hex, seeded, depth_checked, seed = ...
local error, type, rawget, raw_pcall = error, type, rawget, pcall

local function refuse() error("Attempt to modify a readonly table", 2) end

-- Userdata, because rawset and table.insert would write through a table that stood guard.
local function sealed(contents)
  local proxy = newproxy(true)
  local meta = getmetatable(proxy)
  meta.__index, meta.__newindex, meta.__metatable = contents, refuse, false
  return proxy
end

local api = {call = call, pcall = protected_call, sha1hex = sha1hex}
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

local randomseed = math.randomseed
randomseed(seed)
function math.randomseed(number)
  seeded()
  randomseed(number)
end
-- These call back into Lua from C, and LuaJIT does not bound the C stack that such recursion takes.
string.gsub, string.format = depth_checked(string.gsub), depth_checked(string.format)
table.sort = depth_checked(table.sort)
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

globals._G = sealed(globals)
setmetatable(globals, {__index = function(_, name)
  error("Script attempted to access nonexistent global variable '" .. tostring(name) .. "'", 2)
end})
return randomseed, globals, setmetatable({}, {__index = globals, __newindex = refuse})
)lua";

int check_depth_and_call(lua_State* lua) {
  LuaState::of(lua).check_stack_depth();
  return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

// Wraps a library function that is written in C and has no upvalues.
int depth_checked(lua_State* lua) {
  lua_pushcclosure(lua, check_depth_and_call, 1);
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
  lua_pushcfunction(lua, natives.sha1hex);
  lua_pushcfunction(lua, natives.seeded);
  lua_pushcfunction(lua, depth_checked);
  lua_pushnumber(lua, random_seed);
  lua_call(lua, 6, 3);
  lua_replace(lua, LUA_GLOBALSINDEX);
  const int globals = luaL_ref(lua, LUA_REGISTRYINDEX);
  return {.globals = globals, .randomseed = luaL_ref(lua, LUA_REGISTRYINDEX)};
}

}  // namespace miftah
