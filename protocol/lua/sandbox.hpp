#pragma once

struct lua_State;

namespace miftah {

// The functions that the sandbox needs from C++.
struct Natives {
  int (*call)(lua_State*);
  int (*set_resp)(lua_State*);
  int (*changed)(lua_State*);  // called when a script sets a seed or a setting, which would outlast it
};

// References in the registry.
struct Sandbox {
  int globals = 0;
  int reset = 0;  // a function that takes a new random seed, and undoes what scripts changed
};

// Leaves scripts a short list of read-only globals.
Sandbox build_sandbox(lua_State* lua, const Natives& natives, unsigned random_seed);

}  // namespace miftah
