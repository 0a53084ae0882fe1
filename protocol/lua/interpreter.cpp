#include "protocol/lua/interpreter.hpp"

#include <fmt/format.h>

#include <lua.hpp>
#include <random>

#include "protocol/diagnosis/diagnosis.hpp"
#include "protocol/text.hpp"

namespace miftah {
namespace {

constexpr std::size_t kMaxErrorBytes = 4 * kKiB;
constexpr std::size_t kKeptOutputBytes = 16 * kKiB;
constexpr const char* kChunkName = "@user_script";

void set_list(lua_State* lua, int name, Args words) {
  lua_rawgeti(lua, LUA_REGISTRYINDEX, name);
  lua_createtable(lua, static_cast<int>(words.size()), 0);
  int index = 0;
  for (const std::string_view word : words) {
    lua_pushlstring(lua, word.data(), word.size());
    lua_rawseti(lua, -2, ++index);
  }
  lua_rawset(lua, -3);
}

}  // namespace

Interpreter::Interpreter(Memory& memory)
    : LuaState(memory), output_(memory), words_(&memory), numbers_(&memory), seeds_(std::random_device()()) {}

Interpreter& Interpreter::of(lua_State* lua) {
  return static_cast<Interpreter&>(LuaState::of(lua));
}

void Interpreter::prepare(lua_State* lua) {
  lua_pushcfunction(lua, note_error_line);
  error_handler_ = luaL_ref(lua, LUA_REGISTRYINDEX);
  lua_pushliteral(lua, "KEYS");
  keys_name_ = luaL_ref(lua, LUA_REGISTRYINDEX);
  lua_pushliteral(lua, "ARGV");
  values_name_ = luaL_ref(lua, LUA_REGISTRYINDEX);
  sandbox_ = build_sandbox(lua, {.call = call_command, .set_resp = set_resp, .changed = note_changed},
                           static_cast<unsigned>(seeds_()));
  lua_gc(lua, LUA_GCSETSTEPMUL, 400);
  lua_gc(lua, LUA_GCSETPAUSE, 400);  // each round marks the whole sandbox, which is most of what lives
}

// Replies only on a Lua error.
template <typename Work>
bool Interpreter::protect(const Call& call, const Work& work) {
  call.reply.output().require_whole();  // the rewind below would hide an earlier shortfall
  const Output::Mark start = call.reply.output().mark();
  const std::optional<std::string_view> error = LuaState::run(call, [&](lua_State* lua) {
    if (sandbox_.globals == 0) prepare(lua);
    work(lua);
  });
  if (!error) return true;
  call.reply.output().rewind(start);
  call.reply.error(fmt::format("ERR {}", error->substr(0, kMaxErrorBytes)));
  return false;
}

bool Interpreter::compile(const Call& call, Script& script) {
  const std::string_view source = script.source;
  return protect(call, [&](lua_State* lua) {
    if (luaL_loadbufferx(lua, source.data(), source.size(), kChunkName, "t") != 0) {
      lua_pushfstring(lua, "Error compiling script (new function): %s", lua_tostring(lua, -1));
      lua_error(lua);
    }
    script.function = luaL_ref(lua, LUA_REGISTRYINDEX);
  });
}

void Interpreter::forget(const Call& call, const Script& script) {
  protect(call, [&](lua_State* lua) { luaL_unref(lua, LUA_REGISTRYINDEX, script.function); });
}

void Interpreter::run(const Call& call, const Script& script, Access access, Args keys, Args values) {
  access_ = access;
  client_.mode = {.dialect = Dialect::Resp2, .db = call.db(), .authenticated = true};
  error_line_ = 0;
  protect(call, [&](lua_State* lua) {
    if (std::exchange(changed_, false)) {
      lua_rawgeti(lua, LUA_REGISTRYINDEX, sandbox_.reset);
      lua_pushnumber(lua, static_cast<lua_Number>(seeds_()));
      lua_call(lua, 1, 0);
    }
    lua_rawgeti(lua, LUA_REGISTRYINDEX, sandbox_.globals);
    set_list(lua, keys_name_, keys);
    set_list(lua, values_name_, values);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, error_handler_);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, script.function);
    if (lua_pcall(lua, 0, 1, -2) != 0) return reply_with_error(lua, script);
    reply_with_value(lua, call.reply, client_.mode.dialect);
  });
}

void Interpreter::reply_with_error(lua_State* lua, const Script& script) {
  const std::optional<std::string_view> coded = error_in_table(lua);
  const std::string_view text = lua_isstring(lua, -1) != 0 ? text_at(lua, -1) : luaL_typename(lua, -1);
  shield([&] {
    // A tail call leaves no frame to take the line from.
    const std::string line = error_line_ > 0 ? fmt::format(":{}", error_line_) : "";
    call().reply.error(fmt::format("{}{} script: {}, on {}{}.", coded ? "" : "ERR ",
                                   coded.value_or(text).substr(0, kMaxErrorBytes), script.name(), kChunkName,
                                   line));
  });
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

int Interpreter::note_changed(lua_State* lua) {
  of(lua).changed_ = true;
  return 0;
}

int Interpreter::set_resp(lua_State* lua) {
  of(lua).client_.mode.dialect = lua_tointeger(lua, 1) == 3 ? Dialect::Resp3 : Dialect::Resp2;
  return 0;
}

// redis.call and redis.pcall. The upvalue says whether an error is raised or returned.
int Interpreter::call_command(lua_State* lua) {
  Interpreter& self = of(lua);
  const int count = lua_gettop(lua);
  self.shield([&] {
    self.output_.rewind({});
    self.answer_command(lua, count);
    self.output_.require_whole();
  });
  std::string_view answer = self.output_.text().view();
  const bool raises = answer.front() == '-' && lua_toboolean(lua, lua_upvalueindex(1)) != 0;
  self.collect_before(answer.size());
  push_reply(lua, answer);
  if (self.output_.text().capacity() > kKeptOutputBytes) self.shield([&] { self.output_.text().release(); });
  return raises ? lua_error(lua) : 1;
}

// Replies only on failure. Numbers are spelled outside Lua, which would make a string of each to collect.
bool Interpreter::gather_words(lua_State* lua, int count, Reply& reply) {
  words_.clear();
  numbers_.clear();
  for (int index = 1; index <= count; ++index) {
    const int type = lua_type(lua, index);
    if (type == LUA_TNUMBER) {
      numbers_.reserve(count);  // so that none moves
      words_.push_back(numbers_.emplace_back(lua_tonumber(lua, index)).text());
    } else if (type != LUA_TSTRING) {
      reply.error("ERR Command arguments must be strings or integers");
      return false;
    } else if (words_.emplace_back(text_at(lua, index)).size() > kMaxValueBytes) {
      reply.error(kValueTooLarge);
      return false;
    }
  }
  return true;
}

void Interpreter::answer_command(lua_State* lua, int count) {
  Reply reply(output_, client_.mode.dialect, Reply::Values::Copied);
  if (count == 0) return reply.error("ERR Please specify at least one argument for this call");
  if (!gather_words(lua, count, reply)) return;
  const CommandSpec& spec = find_command(words_.front());
  if (!spec.known() || spec.is(kLineOnly)) {
    call().service.diagnosis->note_unknown(words_.front());
    return reply.error(
        fmt::format("ERR Unknown command called from script: '{}'", printable(words_.front())));
  }
  if (!spec.takes(words_.size() - 1)) {
    return reply.error("ERR Wrong number of args calling command from script");
  }
  if (spec.is(kNoScript)) return reply.error("ERR This command is not allowed from script");
  if ((spec.writes() || spec.is(kPublishes)) && access_ == Access::ReadOnly) {
    return reply.error("ERR Write commands are not allowed from read-only scripts.");
  }
  const Key key = first_key(client_.mode.db, spec, words_);
  dispatch({call().service, call().attempt, client_, reply, spec, words_, key});
}

}  // namespace miftah
