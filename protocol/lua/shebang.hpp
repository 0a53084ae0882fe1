#pragma once

#include <string>
#include <string_view>

namespace miftah {

// What a script's first line says of it.
enum class Writes { Undeclared, Maybe, Never };
// Which of a shard's slots it may use.
enum class Slots { Any, One, None };

struct Shebang {
  Writes writes = Writes::Undeclared;
  Slots slots = Slots::Any;
  std::string error;  // empty if the line is good, or absent
};

// Reads a line such as "#!lua flags=no-writes,allow-stale".
Shebang read_shebang(std::string_view source);

}  // namespace miftah
