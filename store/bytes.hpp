#pragma once

#include <bit>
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

}  // namespace miftah
