#pragma once

#include <string>

#include "protocol/command.hpp"

namespace miftah {

// The error for a name that the line protocol does not offer, given what find_command() made of it.
std::string not_in_line_protocol(const CommandSpec& spec, std::string_view name);

}  // namespace miftah
