#pragma once

// The loops over long strings of bits, a vector at a time.

#include <cstdint>
#include <span>
#include <string_view>

namespace miftah {

std::int64_t count_ones(std::string_view bytes);
// How many bytes at the front are this one.
std::size_t count_leading(std::string_view bytes, char byte);

enum class BitOperation : std::uint8_t { And, Or, Xor, Not };  // the last is of the first string alone
// Both strings count as padded with zeros to the result's size. The first may be the result itself.
void combine_bits(BitOperation operation, std::string_view first, std::string_view second,
                  std::span<char> result);

}  // namespace miftah
