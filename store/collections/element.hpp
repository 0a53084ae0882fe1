#pragma once

#include <array>
#include <cmath>
#include <optional>

#include "store/bytes.hpp"
#include "store/key.hpp"

namespace miftah {

// One part of a collection.
//
//   type        field           value            order
//   hash        its field       its value        none promised, but as added while the hash is small
//   set         the member                       none promised
//   sorted set  the member      a PackedScore    by score, then by the member's bytes
//   list        the element                      as placed
//   stream      an entry's id   its texts        by the field's bytes
struct Element {
  double score() const;

  std::string_view field;
  std::string_view value = {};
};

constexpr bool has_values(Type type) {
  return type != Type::Set && type != Type::List;
}

// Most scores are whole numbers, and those take only the bytes that they need. Any other takes eight.
class PackedScore {
 public:
  explicit PackedScore(double score) {
    auto bits = std::bit_cast<std::uint64_t>(score);
    const auto whole = std::abs(score) < 0x1p53 ? static_cast<std::int64_t>(score) : 0;
    if (std::bit_cast<std::uint64_t>(static_cast<double>(whole)) == bits) {
      bits = static_cast<std::uint64_t>(whole) << 1 ^ static_cast<std::uint64_t>(whole >> 63);
      size_ = (std::bit_width(bits) + 7) / 8;
    }
    put(bytes_.data(), bits);
  }
  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  std::array<char, sizeof(double)> bytes_;
  std::size_t size_ = sizeof(double);
};

inline double Element::score() const {
  if (value.size() == sizeof(double)) return load<double>(value.data());
  // Loads that overlap, in place of a loop whose length could not be predicted.
  const std::size_t size = std::min(value.size(), sizeof(double));
  const auto byte = [&](std::size_t at) { return std::uint64_t{load<std::uint8_t>(&value[at])} << 8 * at; };
  const auto word = [&](std::size_t at) { return std::uint64_t{load<std::uint32_t>(&value[at])} << 8 * at; };
  if (size == 0) return 0;
  const std::uint64_t bits = size < 4 ? byte(0) | byte(size / 2) | byte(size - 1) : word(0) | word(size - 4);
  return static_cast<double>(static_cast<std::int64_t>(bits >> 1 ^ -(bits & 1)));
}

// An element as it is stored, with sizes as varints: | size | field | size | value |
// The last two are left out where the type has no values.

inline std::size_t packed_size(Element element, bool paired) {
  return varint_size(element.field.size()) + element.field.size() +
         (paired ? varint_size(element.value.size()) + element.value.size() : 0);
}

inline char* pack(char* to, Element element, bool paired) {
  to = put_text(to, element.field);
  return paired ? put_text(to, element.value) : to;
}

// Moves `at` past it. The bytes must be sound.
inline Element unpack(const char*& at, bool paired) {
  const std::string_view field = read_text(at);
  return {field, paired ? read_text(at) : std::string_view()};
}

// How many elements the bytes hold, if they are a run.
inline std::optional<std::size_t> count_elements(std::string_view bytes, Type type) {
  std::size_t count = 0;
  for (Element element; !bytes.empty(); ++count) {
    const std::size_t before = bytes.size();
    if (!take_text(bytes, element.field)) return std::nullopt;
    if (has_values(type) && !take_text(bytes, element.value)) return std::nullopt;
    if (before - bytes.size() != packed_size(element, has_values(type))) return std::nullopt;
  }
  return count;
}

// Packed elements that lie together.
struct Run {
  const char* end() const { return bytes.data() + bytes.size(); }

  std::string_view bytes;
  std::size_t count = 0;
};

// No run has more elements than this, unless their fields' hashes are all equal.
constexpr std::size_t kRunElements = 128;

}  // namespace miftah
