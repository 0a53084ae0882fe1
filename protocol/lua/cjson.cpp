// lua-cjson takes memory from malloc, and ends the process when it gets none. The Makefile renames those
// calls in its archive to the functions here, which keep it inside the script's arena and limits.

#include <lua.hpp>

#include "protocol/lua/libraries.hpp"
#include "protocol/lua/state.hpp"

extern "C" int luaopen_cjson(lua_State* lua);

namespace miftah {
namespace {

// It counts bytes in an int, and reserves six for each byte of a string. Under these, no sum overflows.
constexpr std::size_t kMaxBufferBytes = 1024 * kMiB;
constexpr std::size_t kMaxStringBytes = 128 * kMiB;

[[noreturn]] void stop(std::string_view because) {
  LuaState::running().shield([&] { stop_script(because); });
  __builtin_unreachable();
}

// Lua's allocator must be told a block's size, so each block begins with it.
void* resize(void* bytes, std::size_t size_with_header) {
  std::size_t* block = bytes == nullptr ? nullptr : static_cast<std::size_t*>(bytes) - 1;
  block = static_cast<std::size_t*>(
      LuaState::allocate(&LuaState::running(), block, block == nullptr ? 0 : *block, size_with_header));
  if (block == nullptr) return nullptr;
  *block = size_with_header;
  return block + 1;
}

}  // namespace

extern "C" {

void* cjson_realloc(void* bytes, std::size_t size) {
  if (size > kMaxBufferBytes) stop("its JSON text is too large");
  return resize(bytes, sizeof(std::size_t) + size);
}

void* cjson_malloc(std::size_t size) {
  return cjson_realloc(nullptr, size);
}

void cjson_free(void* bytes) {
  resize(bytes, 0);
}

const char* cjson_lua_tolstring(lua_State* lua, int index, std::size_t* size) {
  const char* bytes = lua_tolstring(lua, index, size);
  if (size != nullptr && *size > kMaxStringBytes) stop("a string is too large for JSON");
  return bytes;
}

[[noreturn]] void cjson_abort() {
  stop("cjson failed");
}

[[noreturn]] void cjson_exit(int /*status*/) {
  cjson_abort();
}

}  // extern "C"

int open_cjson(lua_State* lua) {
  return luaopen_cjson(lua);
}

}  // namespace miftah
