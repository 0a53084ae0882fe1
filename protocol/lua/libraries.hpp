#pragma once

// The libraries that Valkey adds to Lua. Each of these pushes a new table of functions.

struct lua_State;

namespace miftah {

int open_cjson(lua_State* lua);
int open_cmsgpack(lua_State* lua);
int open_struct(lua_State* lua);

}  // namespace miftah
