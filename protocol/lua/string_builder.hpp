#pragma once

#include <algorithm>
#include <array>
#include <lua.hpp>
#include <string_view>

namespace miftah {

// Gathers a string in Lua's memory. Unlike luaL_Buffer, it keeps to the one stack slot that it pushes, so a
// table can be walked meanwhile.
class StringBuilder {
 public:
  explicit StringBuilder(lua_State* lua) : lua_(lua), slot_(lua_gettop(lua) + 1) { lua_pushnil(lua); }
  StringBuilder(const StringBuilder&) = delete;
  StringBuilder& operator=(const StringBuilder&) = delete;

  std::size_t size() const { return size_; }
  void append(std::string_view text) { std::ranges::copy(text, extend(text.size())); }
  void append_zeros(std::size_t count) { std::fill_n(extend(count), count, '\0'); }
  void push_result() { lua_pushlstring(lua_, bytes_, size_); }

 private:
  char* extend(std::size_t more) {
    if (size_ + more > capacity_) {
      capacity_ = size_ + std::max(more, capacity_) + first_bytes_.size();
      auto* larger = static_cast<char*>(lua_newuserdata(lua_, capacity_));
      std::copy_n(bytes_, size_, larger);
      lua_replace(lua_, slot_);
      bytes_ = larger;
    }
    size_ += more;
    return bytes_ + size_ - more;
  }

  lua_State* lua_;
  int slot_;
  std::array<char, 256> first_bytes_;
  char* bytes_ = first_bytes_.data();
  std::size_t size_ = 0;
  std::size_t capacity_ = first_bytes_.size();
};

}  // namespace miftah
