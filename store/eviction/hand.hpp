#pragma once

#include <array>

#include "store/database.hpp"

namespace miftah {

using Databases = std::array<std::unique_ptr<Database>, kDatabases>;  // each null until first written

enum class WhenFull : std::uint8_t { Refuse, Evict, EvictExpiring };

// Picks keys to evict. It goes round the hash positions of all databases at once, so that a key's chance
// depends on its heat alone, and cools the keys that it passes.
class Hand {
 public:
  struct Victim {
    Db db = 0;
    Slot slot;  // empty if there are no keys
  };

  Victim next(const Databases& databases, bool only_timed);

 private:
  // Where the hand goes on in one database. The count of whole rounds lies above the position.
  struct Place {
    Cursor travelled = 0;
    unsigned slot = 0;
  };

  std::optional<Db> furthest_behind(const Databases& databases, bool only_timed);

  std::array<Place, kDatabases> places_;
  Cursor travelled_ = 0;
};

}  // namespace miftah
