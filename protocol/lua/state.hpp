#pragma once

#include "protocol/call.hpp"
#include "protocol/lua/arena.hpp"
#include "protocol/lua/watchdog.hpp"

struct lua_State;
struct lua_Debug;

namespace miftah {

[[noreturn]] void stop_script(std::string_view because);

// A Lua state, held to its limits of time, memory and stack.
//
// Any call into Lua may end in a jump out of run(). So code that Lua calls keeps no object with a destructor
// across such a call, and does its C++ work inside shield().
class LuaState {
 public:
  explicit LuaState(Memory& memory);
  LuaState(const LuaState&) = delete;
  LuaState& operator=(const LuaState&) = delete;

  static LuaState& of(lua_State* lua);
  // The one that is inside run(), for C code that passes nothing to find it by.
  static LuaState& running();
  // Lua's allocator. It stops the script in place of failing.
  static void* allocate(void* self, void* block, std::size_t old_size, std::size_t size);

  // Calls work(lua), and returns the message of a Lua error, which lasts until the next run.
  // If it throws, as it does at a limit, the state is good only for destroying.
  template <typename Work>
  std::optional<std::string_view> run(const Call& call, const Work& work) {
    return run_function(call, std::cref(work));
  }

  // These are for use inside run().
  const Call& call() const { return *call_; }
  void check_stack_depth();
  // Collects the garbage if that is due, or will be once `bytes` are allocated.
  void collect_before(std::size_t bytes);
  template <typename Work>
  void shield(const Work& work) {
    watchdog_.shield(work);
  }

  std::size_t booked() const { return arena_.booked(); }

 private:
  using Function = std::function<void(lua_State*)>;

  static void collect(lua_State* lua, lua_Debug* where);
  static int call_work(lua_State* lua);

  std::optional<std::string_view> run_function(const Call& call, const Function& work);
  void start();
  void before_growth(std::size_t bytes);
  void plan_collection();

  Memory& memory_;
  Arena arena_;
  Watchdog watchdog_;
  lua_State* lua_ = nullptr;  // never closed, since all of it is in the arena
  std::size_t bytes_in_use_ = 0;
  std::size_t live_bytes_ = 0;  // in use after the last full collection
  std::size_t collect_at_ = 0;

  // Of the present run
  const Call* call_ = nullptr;
  const Function* work_ = nullptr;
  const char* stack_start_ = nullptr;
  std::size_t byte_limit_ = 0;
};

}  // namespace miftah
