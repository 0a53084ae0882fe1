#pragma once

// How the values of settings are spelled. A flag's errors quote the text; those of CONFIG SET are Valkey's.

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace miftah::settings {

// Says why a value is refused. Whoever catches it adds the setting's name.
struct BadValue : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// In flags
std::size_t whole_number(std::string_view text, std::size_t least, std::size_t most);
std::size_t memory_size(std::string_view text);
std::chrono::milliseconds seconds(std::string_view text);

// In CONFIG SET
std::int64_t redis_integer(std::string_view text, std::int64_t least, std::int64_t most);
// Unlike in a flag, k, m and g are powers of 1000. It may be 0.
std::size_t redis_memory_size(std::string_view text);

// In both
unsigned event_classes(std::string_view letters);
std::string event_letters(unsigned classes);

}  // namespace miftah::settings
