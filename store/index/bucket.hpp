#pragma once

#include <array>
#include <cstdint>

#ifdef __SSE2__
#include <emmintrin.h>
#elifdef __AARCH64EL__
#include <arm_neon.h>
#endif

#include "store/memory/heap.hpp"

namespace miftah {

// One cache line of the index. A tag is a byte of its key's hash, or 0 for a free slot.
struct alignas(64) Bucket {
  static constexpr unsigned kSlots = 12;
  static constexpr unsigned kAllSlots = (1U << kSlots) - 1;
  static constexpr unsigned kSaturated = 0xFF;

  // Bit i of the result is set if slot i has this tag.
  unsigned match(std::uint8_t tag) const {
#ifdef __SSE2__
    const __m128i line = _mm_load_si128(reinterpret_cast<const __m128i*>(this));
    return _mm_movemask_epi8(_mm_cmpeq_epi8(line, _mm_set1_epi8(static_cast<char>(tag)))) & kAllSlots;
#elifdef __AARCH64EL__
    // NEON cannot gather a bit from each byte, so each slot keeps its own bit and each half is summed.
    const uint8x16_t bits = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 0, 0, 0, 0};
    const uint8x16_t line = vld1q_u8(reinterpret_cast<const std::uint8_t*>(this));
    const uint8x16_t found = vandq_u8(vceqq_u8(line, vdupq_n_u8(tag)), bits);
    return vaddv_u8(vget_low_u8(found)) | static_cast<unsigned>(vaddv_u8(vget_high_u8(found))) << 8;
#else
    return match_scalar(tag);
#endif
  }
  unsigned match_scalar(std::uint8_t tag) const {
    unsigned slots = 0;
    for (unsigned i = 0; i < kSlots; ++i) slots |= static_cast<unsigned>(tags[i] == tag) << i;
    return slots;
  }
  unsigned occupied() const { return match(0) ^ kAllSlots; }

  unsigned heat(unsigned slot) const { return heats[slot / 4] >> (slot % 4 * 2) & 3U; }
  void set_heat(unsigned slot, unsigned value) {
    heats[slot / 4] ^= static_cast<std::uint8_t>((heat(slot) ^ value) << (slot % 4 * 2));
  }

  std::array<std::uint8_t, kSlots> tags;
  std::array<std::uint8_t, kSlots / 4> heats;  // two bits a key, for eviction
  std::uint8_t overflow;                       // keys that found this bucket full and went on to the next
  std::array<Ref, kSlots> refs;
};
static_assert(sizeof(Bucket) == 64, "a lookup should touch one line of the index");

// One key's place in the index. It dies at the next insert or erase.
struct Slot {
  static constexpr unsigned kHeatOfNewKey = 1;
  static constexpr unsigned kHeatOfHit = 3;

  explicit operator bool() const { return bucket != nullptr; }
  Ref& ref() const { return bucket->refs[index]; }
  // Tests first, so that reading a hot key leaves its cache line clean.
  void warm() const {
    if (bucket->heat(index) != kHeatOfHit) bucket->set_heat(index, kHeatOfHit);
  }

  Bucket* bucket = nullptr;
  unsigned index = 0;
};

}  // namespace miftah
