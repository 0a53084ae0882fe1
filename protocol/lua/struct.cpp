// struct.pack, struct.unpack and struct.size: C structures to and from strings, in Valkey's notation.

#include <bit>
#include <cctype>
#include <charconv>

#include "protocol/lua/libraries.hpp"
#include "protocol/lua/string_builder.hpp"
#include "protocol/lua/values.hpp"

namespace miftah {
namespace {

constexpr int kMaxIntegerBytes = 32;
constexpr int kDefaultAlignment = 8;

struct Field {
  enum class Kind { Signed, Unsigned, Float, Padding, Chars, Terminated, Setting, Unknown };

  Kind kind;
  std::size_t size = 0;  // for Chars, 0 means that it varies
};
using enum Field::Kind;

// Reads the format, which is the first argument.
class Format {
 public:
  explicit Format(lua_State* lua) : lua_(lua), rest_(luaL_checkstring(lua, 1)) {}

  bool done() const { return rest_.empty(); }
  bool option_is_punctuation() const { return std::isalnum(static_cast<unsigned char>(option_)) == 0; }
  [[noreturn]] void refuse_option() const {
    luaL_argerror(lua_, 1, lua_pushfstring(lua_, "invalid format option '%c'", option_));
    __builtin_unreachable();
  }

  Field next() {
    option_ = rest_.front();
    rest_.remove_prefix(1);
    const Field::Kind integer = option_ >= 'a' ? Signed : Unsigned;
    // clang-format off
    switch (option_) {
      case 'b': case 'B':           return {integer, 1};
      case 'h': case 'H':           return {integer, 2};
      case 'l': case 'L': case 'T': return {integer, 8};
      case 'i': case 'I':           return {integer, integer_size()};
      case 'f':                     return {Float, 4};
      case 'd':                     return {Float, 8};
      case 'x':                     return {Padding, 1};
      case 'c':                     return {Chars, number_or(1)};
      case 's':                     return {Terminated};
      case '<': case '>':           big_endian_ = option_ == '>'; return {Setting};
      case '!':                     read_alignment(); return {Setting};
      case ' ':                     return {Setting};
      default:                      return {Unknown};
    }
    // clang-format on
  }

  std::size_t padding_before(Field field, std::size_t offset) const {
    if (field.size == 0 || field.kind == Chars) return 0;
    const std::size_t unit = std::min(field.size, alignment_);
    return (unit - (offset & (unit - 1))) & (unit - 1);  // as in Valkey, also for a unit such as 3
  }

  // Where a number's byte goes in its field, counting from the least significant.
  std::size_t place_of(std::size_t byte, Field field) const {
    return big_endian_ ? field.size - 1 - byte : byte;
  }

 private:
  std::size_t number_or(int number) {
    if (rest_.starts_with('-')) return number;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
    if (error == std::errc::result_out_of_range) luaL_error(lua_, "integral size overflow");
    rest_.remove_prefix(end - rest_.data());
    return number;
  }

  std::size_t integer_size() {
    const std::size_t size = number_or(4);
    if (size > kMaxIntegerBytes) {
      luaL_error(lua_, "integral size %d is larger than limit of %d", static_cast<int>(size),
                 kMaxIntegerBytes);
    }
    return size;
  }

  void read_alignment() {
    alignment_ = number_or(kDefaultAlignment);
    if (!std::has_single_bit(alignment_)) {
      luaL_error(lua_, "alignment %d is not a power of 2", static_cast<int>(alignment_));
    }
  }

  lua_State* lua_;
  std::string_view rest_;
  char option_ = 0;
  bool big_endian_ = std::endian::native == std::endian::big;
  std::size_t alignment_ = 1;
};

std::uint64_t to_bits(double number, Field field) {
  if (field.kind == Float) {
    return field.size == 4 ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                           : std::bit_cast<std::uint64_t>(number);
  }
  if (number >= 0x1p64) return 0;
  return number > 0 ? static_cast<std::uint64_t>(number) : truncated(number);
}

double from_bits(std::uint64_t bits, Field field) {
  if (field.kind == Float) {
    return field.size == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                           : std::bit_cast<double>(bits);
  }
  if (field.kind == Unsigned || field.size == 0) return static_cast<double>(bits);
  const std::size_t unused = 64 - 8 * std::min(field.size, sizeof bits);
  return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
}

int pack(lua_State* lua) {
  Format format(lua);
  lua_pushnil(lua);  // so that the builder's slot is never taken for an argument
  StringBuilder packed(lua);
  for (int argument = 2; !format.done();) {
    const Field field = format.next();
    packed.append_zeros(format.padding_before(field, packed.size()));
    if (field.kind == Unknown) format.refuse_option();
    if (field.kind == Padding || field.kind == Setting) {
      packed.append_zeros(field.size);
    } else if (field.kind == Chars || field.kind == Terminated) {
      const std::string_view text = checked_text(lua, argument++);
      luaL_argcheck(lua, text.size() >= field.size, argument, "string too short");
      packed.append(field.size == 0 ? text : text.substr(0, field.size));
      packed.append_zeros(field.kind == Terminated ? 1 : 0);
    } else {
      std::uint64_t bits = to_bits(luaL_checknumber(lua, argument++), field);
      std::array<char, kMaxIntegerBytes> bytes{};
      for (std::size_t i = 0; i < field.size; ++i, bits >>= 8)
        bytes[format.place_of(i, field)] = static_cast<char>(bits);
      packed.append({bytes.data(), field.size});
    }
  }
  packed.push_result();
  return 1;
}

// The size of a c0 field is the value before it, which is then no result itself.
std::size_t pop_size(lua_State* lua) {
  if (lua_gettop(lua) == 2 || lua_isnumber(lua, -1) == 0)
    luaL_error(lua, "format 'c0' needs a previous size");
  const std::int64_t size = truncated(lua_tonumber(lua, -1));
  lua_pop(lua, 1);
  return size;
}

int unpack(lua_State* lua) {
  Format format(lua);
  const std::string_view data = checked_text(lua, 2);
  std::size_t offset = luaL_optinteger(lua, 3, 1);
  luaL_argcheck(lua, offset-- != 0, 3, "offset must be 1 or greater");
  lua_settop(lua, 2);
  const auto take = [&](std::size_t size) {
    luaL_argcheck(lua, size <= data.size() && offset <= data.size() - size, 2, "data string too short");
    offset += size;
    return data.substr(offset - size, size);
  };
  while (!format.done()) {
    const Field field = format.next();
    take(format.padding_before(field, offset));
    std::string_view bytes = take(field.size);
    luaL_checkstack(lua, 2, "too many results");
    if (field.kind == Unknown) format.refuse_option();
    if (field.kind == Terminated) {
      const std::size_t end = data.find('\0', offset);
      if (end == std::string_view::npos) luaL_error(lua, "unfinished string in data");
      bytes = take(end + 1 - offset);
      lua_pushlstring(lua, bytes.data(), bytes.size() - 1);
    } else if (field.kind == Chars) {
      if (field.size == 0) bytes = take(pop_size(lua));
      lua_pushlstring(lua, bytes.data(), bytes.size());
    } else if (field.kind != Padding && field.kind != Setting) {
      std::uint64_t bits = 0;
      for (std::size_t i = field.size; i-- > 0;)
        bits = bits << 8 | static_cast<unsigned char>(bytes[format.place_of(i, field)]);
      lua_pushnumber(lua, from_bits(bits, field));
    }
  }
  lua_pushinteger(lua, static_cast<lua_Integer>(offset + 1));
  return lua_gettop(lua) - 2;
}

int size(lua_State* lua) {
  std::size_t total = 0;
  for (Format format(lua); !format.done();) {
    const Field field = format.next();
    if (field.kind == Unknown && format.option_is_punctuation()) format.refuse_option();
    luaL_argcheck(lua, field.kind != Terminated, 1, "option 's' has no fixed size");
    luaL_argcheck(lua, field.kind != Chars || field.size > 0, 1, "option 'c0' has no fixed size");
    total += format.padding_before(field, total) + field.size;
  }
  lua_pushinteger(lua, static_cast<lua_Integer>(total));
  return 1;
}

}  // namespace

int open_struct(lua_State* lua) {
  constexpr auto kFunctions =
      std::to_array<luaL_Reg>({{"pack", pack}, {"unpack", unpack}, {"size", size}, {}});
  lua_newtable(lua);
  luaL_register(lua, nullptr, kFunctions.data());
  return 1;
}

}  // namespace miftah
