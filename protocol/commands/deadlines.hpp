#pragma once

#include "protocol/call.hpp"

namespace miftah::commands {

struct TimeUnit {
  std::int64_t millis;
  bool from_now;
};
constexpr TimeUnit kSeconds{1000, true};
constexpr TimeUnit kMillis{1, true};
constexpr TimeUnit kUnixSeconds{1000, false};
constexpr TimeUnit kUnixMillis{1, false};

// Reads the positive time that SET and its kin take, or replies with an error.
std::optional<Millis> positive_deadline(const Call& call, std::size_t index, TimeUnit unit);

// Sets the deadline of the call's key, or deletes the key if that has come.
void apply_deadline(const Call& call, Millis deadline);

}  // namespace miftah::commands
