#pragma once

#include <string>
#include <string_view>

namespace miftah {

// What a script's first line says of it.
enum class Writes { Undeclared, Maybe, Never };

struct Shebang {
  Writes writes = Writes::Undeclared;
  std::string error;  // empty if the line is good, or absent
};

// Reads a line such as "#!lua flags=no-writes,allow-stale".
Shebang read_shebang(std::string_view source);

}  // namespace miftah
