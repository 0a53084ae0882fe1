#include "protocol/lua/state.hpp"

#include <fmt/format.h>

#include <lua.hpp>

#include "protocol/lua/values.hpp"

namespace miftah {
namespace {

constexpr std::size_t kLeastByteLimit = 128 * kMiB;
constexpr std::size_t kHarmlessGarbage = 256 * kKiB;
constexpr auto kStackLimit = static_cast<std::ptrdiff_t>(kMiB);

LuaState* running_state = nullptr;

const char* stack_top() {
  return static_cast<const char*>(__builtin_frame_address(0));
}

}  // namespace

void stop_script(std::string_view because) {
  throw Stopped{fmt::format("ERR the script was stopped because {}", because)};
}

LuaState::LuaState(Memory& memory)
    : memory_(memory), arena_(memory, [this](std::size_t bytes) { before_growth(bytes); }) {}

LuaState& LuaState::of(lua_State* lua) {
  void* self = nullptr;
  lua_getallocf(lua, &self);
  return *static_cast<LuaState*>(self);
}

LuaState& LuaState::running() {
  return *running_state;
}

std::optional<std::string_view> LuaState::run_function(const Call& call, const Function& work) {
  running_state = this;
  call_ = &call;
  work_ = &work;
  stack_start_ = stack_top();
  byte_limit_ = std::max(kLeastByteLimit, call.store().record_bytes());
  plan_collection();

  std::optional<std::string_view> error;
  const auto enter_lua = [&] {
    if (lua_ == nullptr) start();
    lua_settop(lua_, 1);
    lua_pushvalue(lua_, 1);
    if (lua_pcall(lua_, 0, 0, 0) != 0) error = text_at(lua_, -1);
  };
  try {
    if (watchdog_.run(call.service.settings.script_timeout, call.attempt.script_time, enter_lua))
      return error;
  } catch (const Watchdog::NoTimer& failure) {
    stop_script(failure.what());
  }
  const std::chrono::duration<double> limit = call.service.settings.script_timeout;
  stop_script(fmt::format("it used more than {} s of CPU time (--script-timeout)", limit.count()));
}

// Each push of a C function makes a closure, so this one stays at the bottom of the stack.
void LuaState::start() {
  lua_ = lua_newstate(allocate, this);
  if (lua_ == nullptr) shield([] { stop_script("Lua could not be started"); });
  lua_pushcfunction(lua_, call_work);
}

int LuaState::call_work(lua_State* lua) {
  (*of(lua).work_)(lua);
  return 0;
}

void LuaState::check_stack_depth() {
  if (stack_start_ - stack_top() > kStackLimit)
    shield([] { stop_script("its calls are nested too deeply"); });
}

// Lua never sees a failure, which a script could catch.
[[gnu::flatten]] void* LuaState::allocate(void* self, void* block, std::size_t old_size, std::size_t size) {
  auto& state = *static_cast<LuaState*>(self);
  void* result = nullptr;
  state.shield([&] {
    if (size == 0) return state.arena_.free(block);
    result = block == nullptr ? state.arena_.allocate(size) : state.arena_.resize(block, size);
  });
  state.bytes_in_use_ += size - old_size;
  // Lua cannot collect from inside its allocator, so a hook does it at the next instruction.
  if (size > old_size && state.bytes_in_use_ > state.collect_at_ && state.lua_ != nullptr) {
    lua_sethook(state.lua_, collect, LUA_MASKCOUNT, 1);
  }
  return result;
}

void LuaState::before_growth(std::size_t bytes) {
  if (booked() + bytes > byte_limit_) {
    stop_script(fmt::format("it needed more than {} MiB of memory", byte_limit_ / kMiB));
  }
  plan_collection();  // the script's writes may have taken some of the room
}

// Lua's own collector knows of no limit, and falls far behind large strings, since it takes one step for
// each allocation. Garbage may take half of the room that live data leave, and twice as much as they do.
void LuaState::plan_collection() {
  const std::size_t spare = memory_.spare() - std::min(memory_.spare(), memory_.margin());
  const std::size_t most = std::min(byte_limit_, booked() + spare);
  const std::size_t room = most - std::min(most, live_bytes_);
  collect_at_ = live_bytes_ + std::min(room / 2, 2 * live_bytes_ + kHarmlessGarbage);
}

void LuaState::collect_before(std::size_t bytes) {
  if (bytes_in_use_ + bytes > collect_at_) collect(lua_, nullptr);
}

void LuaState::collect(lua_State* lua, lua_Debug* /*where*/) {
  LuaState& state = of(lua);
  lua_gc(lua, LUA_GCCOLLECT, 0);
  lua_sethook(lua, nullptr, 0, 0);
  state.live_bytes_ = state.bytes_in_use_;
  state.plan_collection();
}

}  // namespace miftah
