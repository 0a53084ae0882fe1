#pragma once

#include "protocol/command.hpp"

namespace miftah {

// A request's word as an operator may see it. Whatever could be a password, also in a request with a
// mistake in it, is replaced.
std::string_view shown_word(const CommandSpec& spec, Args args, std::size_t index);

}  // namespace miftah
