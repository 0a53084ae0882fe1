#pragma once

#include <cstdint>
#include <string_view>

#include "store/bytes.hpp"
#include "store/key.hpp"

namespace miftah {

// A view of one key, its value and its deadline in one block. Widths are in bytes:
//
//   short:  | key size 1 | value size and "timed" bit 2 | key | value | deadline 8, if timed |
//   long:   | 0xFF | key size 2 | value size 4 | deadline 8 | key | value |
//
// The long form always has room for a deadline, so EXPIRE never copies a large value.
class Record {
 public:
  explicit Record(char* bytes = nullptr) : bytes_(bytes) {}

  static bool needs_long_form(std::size_t key_size, std::size_t value_size) {
    return key_size >= kLongMark || value_size >= 4 * kKiB;
  }
  static std::size_t size_for(std::size_t key_size, std::size_t value_size, Millis deadline) {
    if (needs_long_form(key_size, value_size)) return kLongHeader + key_size + value_size;
    return kShortHeader + key_size + value_size + (deadline == kNever ? 0 : sizeof deadline);
  }

  explicit operator bool() const { return bytes_ != nullptr; }
  bool is_long() const { return load<std::uint8_t>(bytes_) == kLongMark; }

  std::string_view key() const {
    if (is_long()) return {bytes_ + kLongHeader, load<std::uint16_t>(bytes_ + 1)};
    return {bytes_ + kShortHeader, load<std::uint8_t>(bytes_)};
  }
  std::string_view value() const {
    return {value_bytes(), is_long() ? load<std::uint32_t>(bytes_ + 3) : short_field() & (kTimed - 1)};
  }
  Millis deadline() const {
    if (is_long()) return load<Millis>(bytes_ + 7);
    return (short_field() & kTimed) != 0 ? load<Millis>(value().end()) : kNever;
  }

  // Writes all but the key's and the value's bytes, which stay in place while the form does.
  void shape(std::size_t key_size, std::size_t value_size, Millis deadline) {
    if (needs_long_form(key_size, value_size)) {
      char* at = put(put(bytes_, kLongMark), static_cast<std::uint16_t>(key_size));
      put(put(at, static_cast<std::uint32_t>(value_size)), deadline);
      return;
    }
    const auto field = static_cast<std::uint16_t>(value_size | (deadline == kNever ? 0 : kTimed));
    char* at = put(put(bytes_, static_cast<std::uint8_t>(key_size)), field);
    if (deadline != kNever) put(at + key_size + value_size, deadline);
  }
  char* key_bytes() const { return bytes_ + (is_long() ? kLongHeader : kShortHeader); }
  char* value_bytes() const { return key_bytes() + key().size(); }

 private:
  static constexpr std::uint8_t kLongMark = 0xFF;
  static constexpr std::uint32_t kTimed = 0x8000;
  static constexpr std::size_t kShortHeader = 3;
  static constexpr std::size_t kLongHeader = 15;

  std::uint32_t short_field() const { return load<std::uint16_t>(bytes_ + 1); }

  char* bytes_;
};

}  // namespace miftah
