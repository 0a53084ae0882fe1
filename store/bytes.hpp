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

}  // namespace miftah
