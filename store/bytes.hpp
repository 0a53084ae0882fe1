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

// GCC deletes calls to a function that only prefetches, unless it is told of a side effect.
inline void prefetch(const void* line) {
  __builtin_prefetch(line);
  asm volatile("");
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
