#pragma once

#include "protocol/lua/scripts.hpp"

struct lua_State;
struct lua_Debug;

namespace miftah {

// One Lua state, with its limits and its bridge to the command table.
class Interpreter {
 public:
  explicit Interpreter(Service& service);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  // Replies only on failure.
  bool compile(Script& script, Reply& reply);
  void forget(const Script& script);
  void run(const Script& script, Args keys, Args values, Db db, Reply& reply);

  // True if a script has hit a limit, or left something behind. Starting afresh is the sure way to clean up.
  bool spoiled() const;

 private:
  static Interpreter& of(lua_State* lua);
  static void* allocate(void* self, void* block, std::size_t old_size, std::size_t size);
  static void check_limits(lua_State* lua, lua_Debug* where);
  static int note_error_line(lua_State* lua);
  static int call_command(lua_State* lua);
  static int note_seeded(lua_State* lua);

  template <typename Work>
  bool protect(Reply& reply, Work work);
  void stop(const char* reason);
  void answer_command(lua_State* lua, int count);
  void reply_with_error(const Script& script, Reply& reply);

  Service& service_;
  Client client_;
  Output output_;
  Words words_;
  std::size_t bytes_ = 0;
  std::size_t collected_at_ = 0;  // `bytes_` after the last forced collection
  std::size_t bytes_before_ = 0;  // when the last piece of work began
  std::size_t byte_limit_ = SIZE_MAX;
  std::chrono::steady_clock::time_point time_limit_ = std::chrono::steady_clock::time_point::max();
  const char* stack_start_ = nullptr;
  const char* stopped_because_ = nullptr;
  bool seeded_ = false;
  int error_line_ = 0;
  int globals_ = 0;
  lua_State* lua_;
};

}  // namespace miftah
