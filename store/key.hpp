#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>

namespace miftah {

// Milliseconds since the Unix epoch. A key lives through its deadline's millisecond.
using Millis = std::uint64_t;
constexpr Millis kNever = std::numeric_limits<Millis>::max();

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;
constexpr std::size_t kMaxKeyBytes = 65535;
constexpr std::size_t kMaxValueBytes = 64 * kMiB;

// The numbers are part of the journal's format.
enum class Type : std::uint8_t { String, Hash, Set, SortedSet, List, Stream };
constexpr std::array<std::string_view, 6> kTypeNames{"string", "hash", "set", "zset", "list", "stream"};

constexpr std::string_view name_of(Type type) {
  return kTypeNames[static_cast<std::size_t>(type)];
}

using Db = std::uint8_t;
constexpr Db kDatabases = 16;

// Keyed at random in each process, so that clients cannot choose keys that collide.
using Hash = std::uint64_t;
Hash hash_key(std::string_view bytes);

// Borrowed key bytes, hashed once.
struct Key {
  Key() = default;
  Key(Db database, std::string_view name) : Key(database, name, hash_key(name)) {}
  Key(Db database, std::string_view name, Hash name_hash) : bytes(name), hash(name_hash), db(database) {}

  // Tells keys apart across databases, but for a chance of about 2^-64.
  std::uint64_t id() const { return hash + db; }

  std::string_view bytes;
  Hash hash = 0;
  Db db = 0;
};

}  // namespace miftah
