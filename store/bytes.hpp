#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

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

// The same, for a place that is probably not cached. A large copy then goes around the cache, which saves
// reading the lines that it is about to overwrite.
inline void put_cold(char* to, std::string_view bytes) {
#ifdef __SSE2__
  if (bytes.size() >= 32768) {
    const std::size_t unaligned = -reinterpret_cast<std::uintptr_t>(to) % 64;
    to = put_bytes(to, bytes.substr(0, unaligned));
    for (bytes.remove_prefix(unaligned); bytes.size() >= 64; bytes.remove_prefix(64), to += 64) {
      for (std::size_t i = 0; i < 64; i += 16) {
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + i), load<__m128i>(&bytes[i]));
      }
    }
    _mm_sfence();
  }
#endif
  put_bytes(to, bytes);
}

}  // namespace miftah
