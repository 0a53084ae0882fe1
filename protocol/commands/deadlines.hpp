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

// Makes room for the call's key to gain a deadline, or replies with an error. Any Record dies.
[[nodiscard]] bool admit_deadline(const Call& call, Record record, Millis deadline);
// Sets the deadline of the call's key, or deletes the key if that has come.
void apply_deadline(const Call& call, Millis deadline);

}  // namespace miftah::commands
