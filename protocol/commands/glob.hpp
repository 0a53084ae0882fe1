#pragma once

#include <string_view>

namespace miftah {

// Redis's patterns: * ? [abc] [^a-c] and backslash escapes. Time is at most the product of the two lengths.
bool glob_matches(std::string_view pattern, std::string_view text);

}  // namespace miftah
