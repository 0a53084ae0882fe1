#include "protocol/lua/interpreter.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <lua.hpp>

#include "protocol/lua/sandbox.hpp"
#include "protocol/lua/values.hpp"

// A Lua error unwinds C++ frames as an exception does, so destructors run.

namespace miftah {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kTimeLimit{1};
constexpr std::size_t kByteLimit = 128 * kMiB;
// Nothing can be evicted from inside the allocator, so room that uploads may have taken is made beforehand.
constexpr std::size_t kWorkingRoom = 256 * kKiB;
// LuaJIT does not bound recursion through library calls such as gsub, each of which takes C stack.
constexpr auto kStackLimit = static_cast<std::ptrdiff_t>(kMiB);
// Every call is checked too, because a library function runs no instructions however long it takes.
constexpr int kChecks = LUA_MASKCOUNT | LUA_MASKCALL;
constexpr int kInstructionsPerCheck = 100;
constexpr std::size_t kMaxErrorBytes = 4 * kKiB;
constexpr const char* kChunkName = "@user_script";

const char* stack_top() {
  return static_cast<const char*>(__builtin_frame_address(0));
}

void set_list(lua_State* lua, const char* name, Args words) {
  lua_pushstring(lua, name);
  lua_createtable(lua, static_cast<int>(words.size()), 0);
  int index = 0;
  for (const std::string_view word : words) {
    lua_pushlstring(lua, word.data(), word.size());
    lua_rawseti(lua, -2, ++index);
  }
  lua_rawset(lua, -3);
}

int sha1hex(lua_State* lua) {
  if (lua_gettop(lua) != 1) return luaL_error(lua, "wrong number of arguments");
  lua_pushstring(lua, sha1_hex(text_at(lua, 1)).c_str());
  return 1;
}

}  // namespace

Interpreter::Interpreter(Service& service)
    : service_(service), output_(service.budget), lua_(lua_newstate(allocate, this)) {
  if (lua_ == nullptr) throw std::bad_alloc();
  client_.authenticated = true;
  client_.dialect = Dialect::Resp2;
  globals_ = build_sandbox(lua_, {.call = call_command, .sha1hex = sha1hex, .seeded = note_seeded});
  lua_gc(lua_, LUA_GCSETSTEPMUL, 400);
  lua_sethook(lua_, check_limits, kChecks, kInstructionsPerCheck);
}

Interpreter::~Interpreter() {
  lua_close(lua_);
  ::malloc_trim(0);
}

bool Interpreter::spoiled() const {
  return stopped_because_ != nullptr || seeded_ || bytes_ > bytes_before_ + kMiB;
}

Interpreter& Interpreter::of(lua_State* lua) {
  void* self = nullptr;
  lua_getallocf(lua, &self);
  return *static_cast<Interpreter*>(self);
}

void* Interpreter::allocate(void* self, void* block, std::size_t old_size, std::size_t size) {
  auto& interpreter = *static_cast<Interpreter*>(self);
  const auto with_overhead = [](std::size_t bytes) { return bytes == 0 ? 0 : bytes + 2 * sizeof(void*); };
  const std::size_t growth = with_overhead(size) - with_overhead(old_size);  // wraps around when shrinking
  Memory& memory = interpreter.service_.store.memory();
  const bool limited = size > old_size && interpreter.byte_limit_ != SIZE_MAX;
  if (limited && (interpreter.bytes_ + growth > interpreter.byte_limit_ || !memory.free_idle_for(growth))) {
    interpreter.stop("it ran out of memory");
    return nullptr;
  }
  void* moved = nullptr;
  if (size == 0) {
    std::free(block);
  } else if (moved = std::realloc(block, size); moved == nullptr) {
    return nullptr;
  }
  interpreter.bytes_ += growth;
  memory.buffers += growth;
  return moved;
}

// From here on every instruction fails, so pcall cannot carry on.
void Interpreter::stop(const char* reason) {
  if (stopped_because_ == nullptr) stopped_because_ = reason;
  lua_sethook(lua_, check_limits, kChecks, 1);
}

void Interpreter::check_limits(lua_State* lua, lua_Debug* /*where*/) {
  Interpreter& self = of(lua);
  if (Clock::now() > self.time_limit_) self.stop("it ran for more than 1 second");
  if (self.stack_start_ - stack_top() > kStackLimit) self.stop("its calls are nested too deeply");
  if (self.stopped_because_ != nullptr) luaL_error(lua, "stopped");
  // Garbage must not count against the limit.
  if (self.bytes_ > self.byte_limit_ / 2 && self.bytes_ > self.collected_at_ + self.byte_limit_ / 8) {
    lua_gc(lua, LUA_GCCOLLECT, 0);
    self.collected_at_ = self.bytes_;
  }
}

// Even pushing a string can fail, so all use of the state goes through here. Replies only on failure.
template <typename Work>
bool Interpreter::protect(Reply& reply, Work work) {
  const Output::Mark start = reply.output().mark();
  bytes_before_ = bytes_;
  collected_at_ = 0;
  service_.store.make_working_room(kWorkingRoom);
  const Memory& memory = service_.store.memory();
  if (memory.spare() < kByteLimit) memory.free_idle();
  byte_limit_ = bytes_ + std::min(kByteLimit, memory.spare());
  time_limit_ = Clock::now() + kTimeLimit;
  stack_start_ = stack_top();
  const auto trampoline = [](lua_State* lua) {
    (*static_cast<Work*>(lua_touserdata(lua, 1)))();
    return 0;
  };
  const bool failed = lua_cpcall(lua_, trampoline, &work) != 0;
  byte_limit_ = SIZE_MAX;
  if (!failed && stopped_because_ == nullptr) return true;

  reply.output().rewind(start);
  if (stopped_because_ != nullptr) {
    reply.error(fmt::format("ERR the script was stopped because {}", stopped_because_));
  } else {
    reply.error(fmt::format("ERR {}", text_at(lua_, -1).substr(0, kMaxErrorBytes)));
  }
  lua_settop(lua_, 0);
  return false;
}

bool Interpreter::compile(Script& script, Reply& reply) {
  const std::string_view source = script.source;
  if (source.starts_with("#!") && source.substr(0, source.find('\n')) != "#!lua") {
    reply.error("ERR script engines other than lua, and script flags, are not supported");
    return false;
  }
  const bool compiled = protect(reply, [&] {
    if (luaL_loadbufferx(lua_, source.data(), source.size(), kChunkName, "t") != 0) {
      lua_pushfstring(lua_, "Error compiling script (new function): %s", lua_tostring(lua_, -1));
      lua_error(lua_);
    }
    script.function = luaL_ref(lua_, LUA_REGISTRYINDEX);
  });
  if (!compiled) script.function = 0;
  return compiled;
}

void Interpreter::forget(const Script& script) {
  luaL_unref(lua_, LUA_REGISTRYINDEX, script.function);
}

void Interpreter::run(const Script& script, Args keys, Args values, Db db, Reply& reply) {
  client_.db = db;
  error_line_ = 0;
  protect(reply, [&] {
    lua_rawgeti(lua_, LUA_REGISTRYINDEX, globals_);
    set_list(lua_, "KEYS", keys);
    set_list(lua_, "ARGV", values);
    lua_pushcfunction(lua_, note_error_line);
    lua_rawgeti(lua_, LUA_REGISTRYINDEX, script.function);
    if (lua_pcall(lua_, 0, 1, -2) != 0) return reply_with_error(script, reply);
    reply_with_value(lua_, reply, check_limits);
  });
  if (output_.text().capacity() > Budget::kLargeBlock) output_.text().release();
}

void Interpreter::reply_with_error(const Script& script, Reply& reply) {
  const std::optional<std::string_view> coded = error_in_table(lua_);
  const std::string_view text = lua_isstring(lua_, -1) != 0 ? text_at(lua_, -1) : luaL_typename(lua_, -1);
  // A tail call leaves no frame to take the line from.
  const std::string line = error_line_ > 0 ? fmt::format(":{}", error_line_) : "";
  reply.error(fmt::format("{}{} script: {}, on {}{}.", coded ? "" : "ERR ",
                          coded.value_or(text).substr(0, kMaxErrorBytes), script.digest, kChunkName, line));
}

int Interpreter::note_error_line(lua_State* lua) {
  lua_Debug frame{};
  for (int level = 1; lua_getstack(lua, level, &frame) != 0 && lua_getinfo(lua, "Sl", &frame) != 0; ++level) {
    if (std::string_view(frame.source) != kChunkName) continue;
    of(lua).error_line_ = frame.currentline;
    break;
  }
  return 1;
}

int Interpreter::note_seeded(lua_State* lua) {
  of(lua).seeded_ = true;
  return 0;
}

// redis.call and redis.pcall. The upvalue says whether an error is raised or returned.
int Interpreter::call_command(lua_State* lua) {
  Interpreter& self = of(lua);
  self.output_.rewind({});
  self.answer_command(lua, lua_gettop(lua));
  if (self.output_.overflowed()) {
    self.stop("it ran out of memory");
    check_limits(lua, nullptr);
  }
  std::string_view answer = self.output_.text().view();
  const bool raises = answer.front() == '-' && lua_toboolean(lua, lua_upvalueindex(1)) != 0;
  push_reply(lua, answer);
  return raises ? lua_error(lua) : 1;
}

void Interpreter::answer_command(lua_State* lua, int count) {
  Reply reply(output_, Dialect::Resp2);
  if (count == 0) return reply.error("ERR Please specify at least one argument for this call");
  words_.clear();
  for (int index = 1; index <= count; ++index) {
    const std::optional<std::string_view> word = word_at(lua, index);
    if (!word) return reply.error("ERR Command arguments must be strings or integers");
    if (word->size() > kMaxValueBytes) return reply.error(kValueTooLarge);
    words_.push_back(*word);
  }
  const CommandSpec& spec = spec_of(find_command(words_.front()));
  if (spec.command == Command::Unknown || spec.is(kLineOnly)) {
    return reply.error("ERR Unknown command called from script");
  }
  if (!spec.takes(words_.size() - 1)) {
    return reply.error("ERR Wrong number of args calling command from script");
  }
  if (spec.is(kNoScript)) return reply.error("ERR This command is not allowed from script");
  const Key key = first_key(client_.db, spec, words_);
  dispatch({service_, client_, reply, spec, words_, key});
}

}  // namespace miftah
