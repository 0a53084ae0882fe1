#pragma once

#include <random>

#include "protocol/lua/sandbox.hpp"
#include "protocol/lua/scripts.hpp"
#include "protocol/lua/state.hpp"

namespace miftah {

// Compiles and runs scripts, and is their bridge to the command table. Once a call has thrown, it is good
// only for destroying.
class Interpreter : private LuaState {
 public:
  explicit Interpreter(Memory& memory);

  // Replies only on failure.
  bool compile(const Call& call, Script& script);
  void forget(const Call& call, const Script& script);
  void run(const Call& call, const Script& script, Args keys, Args values);

  using LuaState::booked;

 private:
  static Interpreter& of(lua_State* lua);
  static int note_error_line(lua_State* lua);
  static int call_command(lua_State* lua);
  static int note_seeded(lua_State* lua);

  template <typename Work>
  bool protect(const Call& call, const Work& work);
  void answer_command(lua_State* lua, int count);
  void reply_with_error(lua_State* lua, const Script& script);

  Client client_;
  Output output_;
  Words words_;
  std::minstd_rand seeds_;
  bool seeded_ = false;  // by a script, which a later one must not notice
  int error_line_ = 0;
  Sandbox sandbox_;
};

}  // namespace miftah
