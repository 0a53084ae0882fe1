#pragma once

struct lua_State;

namespace miftah {

// The functions that the sandbox needs from C++.
struct Natives {
  int (*call)(lua_State*);
  int (*sha1hex)(lua_State*);
  int (*seeded)(lua_State*);  // called when a script sets the random seed, which would outlast it
};

// References in the registry.
struct Sandbox {
  int globals = 0;
  int randomseed = 0;
};

// Leaves scripts a short list of read-only globals.
Sandbox build_sandbox(lua_State* lua, const Natives& natives, unsigned random_seed);

}  // namespace miftah
