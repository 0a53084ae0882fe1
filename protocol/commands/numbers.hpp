#pragma once

// The floats, sums and timeouts that several families of commands share.

#include <expected>

#include "protocol/call.hpp"

namespace miftah::commands {

constexpr std::string_view kNotAFloat = "ERR value is not a valid float";

std::optional<long double> parse_float(std::string_view text);
// A number too large or too small for a double is refused, or becomes infinity or zero.
enum class OutOfRange : bool { Refused, Rounded };
std::optional<double> parse_double(std::string_view text, OutOfRange out_of_range = OutOfRange::Refused);

// These two reply with an error if the sum is out of range. The second has up to 17 places, and no exponent.
inline std::optional<std::int64_t> add_integers(const Call& call, std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  call.reply.error("ERR increment or decrement would overflow");
  return std::nullopt;
}
std::optional<std::string> add_floats(const Call& call, long double a, long double b);

// The timeout, or an error. Only seconds may have a fraction, and the end must fit 63 bits.
enum class TimeoutIn : bool { Seconds, Milliseconds };
std::expected<Millis, std::string_view> parse_timeout(std::string_view word, TimeoutIn unit, Millis start);

}  // namespace miftah::commands
