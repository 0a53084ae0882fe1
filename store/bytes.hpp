#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace miftah {

static_assert(std::endian::native == std::endian::little, "the journal stores numbers as they lie in memory");

template <typename T>
T load(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Unlike memcmp, this reads nothing past the end of a short string, where the next line may not be cached.
inline bool same_bytes(std::string_view a, std::string_view b) {
  if (a.size() != b.size() || a.size() < 8 || a.size() > 32) return a == b;
  const auto differ_at = [&](std::size_t at) {
    return load<std::uint64_t>(&a[at]) ^ load<std::uint64_t>(&b[at]);
  };
  const std::size_t last = a.size() - 8;
  return (differ_at(0) | differ_at(last) | (last > 8 ? differ_at(8) | differ_at(last - 8) : 0)) == 0;
}

constexpr std::size_t kCacheLine = 64;

// GCC deletes calls to a function that only prefetches, unless it is told of a side effect.
inline void prefetch(const void* line) {
  __builtin_prefetch(line);
  asm volatile("");
}

// The lines of a block after its first.
inline void prefetch_rest(const char* block, std::size_t size) {
  for (std::size_t offset = kCacheLine; offset < size; offset += kCacheLine) prefetch(block + offset);
  prefetch(block + size - 1);
}

// These two return the end of what they wrote.
template <typename T>
char* put(char* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

inline char* put_bytes(char* to, std::string_view bytes) {
  if (!bytes.empty()) std::memcpy(to, bytes.data(), bytes.size());
  return to + bytes.size();
}

// A varint is a number in base 128, and a text is its size as a varint and then its bytes.

inline std::size_t varint_size(std::uint64_t value) {
  return value < 0x80 ? 1 : (std::bit_width(value) + 6) / 7;
}

inline char* put_varint(char* to, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *to++ = static_cast<char>(value | 0x80);
  return put(to, static_cast<char>(value));
}

inline char* put_text(char* to, std::string_view text) {
  return put_bytes(put_varint(to, text.size()), text);
}

// For bytes that are known to be sound. Moves `at` past the text.
inline std::string_view read_text(const char*& at) {
  std::size_t size = load<std::uint8_t>(at++);
  if (size >= 0x80) [[unlikely]] {
    size -= 0x80;
    for (unsigned shift = 7; load<std::uint8_t>(at - 1) >= 0x80; shift += 7) {
      size |= std::size_t{load<std::uint8_t>(at++) & 0x7FU} << shift;
    }
  }
  at += size;
  return {at - size, size};
}

// These two check what they take off the front.
inline bool take_varint(std::string_view& from, std::size_t& value) {
  value = 0;
  for (unsigned shift = 0; shift < 49 && !from.empty(); shift += 7) {
    const auto byte = static_cast<std::uint8_t>(from.front());
    from.remove_prefix(1);
    value |= std::size_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

inline bool take_text(std::string_view& from, std::string_view& text) {
  std::size_t size = 0;
  if (!take_varint(from, size) || size > from.size()) return false;
  text = from.substr(0, size);
  from.remove_prefix(size);
  return true;
}

}  // namespace miftah
