#pragma once

#include <optional>

#include "protocol/settings/settings.hpp"

namespace miftah {

// Reads the flags and the environment. Returns none after --help or --version, and throws for a bad flag.
std::optional<Settings> read_options(int argc, char** argv);
// Throws if the file is unreadable or empty.
std::string read_password(const std::string& path);

}  // namespace miftah
