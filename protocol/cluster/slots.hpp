#pragma once

// Which slot a key lies in, as every client of Redis Cluster works it out.

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>
#include <utility>

#include "store/bytes.hpp"

namespace miftah {

using HashSlot = std::uint16_t;
constexpr std::size_t kHashSlots = 16384;

// Table n holds the CRC of each byte followed by n zeros, so that eight bytes can be looked up side by side.
inline constexpr auto kCrcTables = [] {
  constexpr unsigned kPolynomial = 0x1021;
  std::array<std::array<std::uint16_t, 256>, 8> tables{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    auto crc = static_cast<std::uint16_t>(byte << 8);
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit)
        crc = static_cast<std::uint16_t>((crc << 1) ^ (crc >= 0x8000 ? kPolynomial : 0));
      table[byte] = crc;
    }
  }
  return tables;
}();

// CRC-16/XMODEM.
inline std::uint16_t crc16(std::string_view bytes) {
  static_assert(std::endian::native == std::endian::little);
  std::uint16_t crc = 0;
  const auto add_word = [&](std::uint64_t word) {
    word ^= std::byteswap(std::exchange(crc, 0));
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) crc ^= kCrcTables[7 - i][(word >> (8 * i)) & 0xff];
  };
  if (bytes.size() < 8) {
    for (const unsigned char byte : bytes)
      crc = static_cast<std::uint16_t>((crc << 8) ^ kCrcTables[0][(crc >> 8) ^ byte]);
    return crc;
  }
  // Leading zeros do not change this CRC, so the odd bytes go first, padded to a word.
  const std::size_t odd = bytes.size() % 8;
  if (odd != 0) add_word(load<std::uint64_t>(bytes.data()) << (64 - 8 * odd));
  for (std::size_t at = odd; at < bytes.size(); at += 8) add_word(load<std::uint64_t>(bytes.data() + at));
  return crc;
}

// If there is text between the first { and the next }, that alone counts.
inline HashSlot slot_of(std::string_view key) {
  if (const std::size_t open = key.find('{'); open != std::string_view::npos) {
    const std::size_t close = key.find('}', open);
    if (close != std::string_view::npos && close > open + 1) key = key.substr(open + 1, close - open - 1);
  }
  return crc16(key) % kHashSlots;
}

}  // namespace miftah
