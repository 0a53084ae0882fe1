#pragma once

#include <random>

#include "protocol/lua/sandbox.hpp"
#include "protocol/lua/scripts.hpp"
#include "protocol/lua/state.hpp"
#include "protocol/lua/values.hpp"

namespace miftah {

// Compiles and runs scripts, and is their bridge to the command table. Once a call has thrown, it is good
// only for destroying.
class Interpreter : private LuaState {
 public:
  explicit Interpreter(Memory& memory);

  // Replies only on failure.
  bool compile(const Call& call, Script& script);
  void forget(const Call& call, const Script& script);
  void run(const Call& call, const Script& script, Access access, Args keys, Args values);

  using LuaState::booked;

 private:
  static Interpreter& of(lua_State* lua);
  static int note_error_line(lua_State* lua);
  static int call_command(lua_State* lua);
  static int note_changed(lua_State* lua);
  static int set_resp(lua_State* lua);

  void prepare(lua_State* lua);
  template <typename Work>
  bool protect(const Call& call, const Work& work);
  bool gather_words(lua_State* lua, int count, Reply& reply);
  void answer_command(lua_State* lua, int count);
  void reply_with_error(lua_State* lua, const Script& script);

  Client client_;
  Output output_;
  Words words_;
  std::pmr::vector<Digits> numbers_;  // those of the words that the script gave as numbers
  std::minstd_rand seeds_;
  bool changed_ = false;  // a script changed a library's state, which a later one must not notice
  Access access_ = Access::ReadWrite;
  int error_line_ = 0;
  Sandbox sandbox_;
  // In the registry, so that no run has to make them.
  int error_handler_ = 0;
  int keys_name_ = 0;
  int values_name_ = 0;
};

}  // namespace miftah
