#pragma once

#include <cstdint>
#include <string_view>

#include "store/key.hpp"

namespace miftah {

// The outcome of a write, as the journal keeps it. The numbers are part of the format.
struct Change {
  enum class Kind : std::uint8_t {
    Set = 1,       // the key holds `bytes` until `deadline`
    Zeros = 2,     // the key holds `number` zero bytes until `deadline`
    Patch = 3,     // the key has `bytes` at offset `number`
    Deadline = 4,  // the key lives until `deadline`
    Gone = 5,      // the key is absent
    Flush = 6,     // the database is empty
  };

  static Change set(Db db, std::string_view key, std::string_view value, Millis deadline) {
    return {.kind = Kind::Set, .db = db, .key = key, .bytes = value, .deadline = deadline};
  }

  Kind kind;
  Db db = 0;
  std::string_view key;
  std::string_view bytes;
  std::size_t number = 0;
  Millis deadline = kNever;
};

}  // namespace miftah
