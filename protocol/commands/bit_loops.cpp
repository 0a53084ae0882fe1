#include "protocol/commands/bit_loops.hpp"

#include <algorithm>
#include <array>

#include "store/bytes.hpp"

// The first x86-64 processors lack wide vectors and a count of ones, so the loader picks one of two builds.
#ifdef __x86_64__
#define MIFTAH_VECTORISED [[gnu::flatten, gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define MIFTAH_VECTORISED [[gnu::flatten]]
#endif

namespace miftah {
namespace {

using Word = std::uint64_t;
// In a struct, since a bare vector is passed differently in the two builds.
struct Block {
  Word bits [[gnu::vector_size(4 * sizeof(Word))]];
};

// Adds up blocks bit by bit, as a binary counter for each place, so that only the carries need counting.
class Counter {
 public:
  static constexpr int kDigits = 4;
  static constexpr std::size_t kStride = sizeof(Block) << kDigits;

  void add_stride(const char* at) { carried_ += ones_in(carry_of<kDigits>(at)); }
  std::int64_t total() const {
    std::int64_t ones = carried_ << kDigits;
    for (int digit = 0; digit < kDigits; ++digit) ones += ones_in(digits_[digit]) << digit;
    return ones;
  }

 private:
  static std::int64_t ones_in(const Block& block) {
    return std::popcount(block.bits[0]) + std::popcount(block.bits[1]) + std::popcount(block.bits[2]) +
           std::popcount(block.bits[3]);
  }
  // Adds 2^kDigit blocks to the digits below that one.
  template <int kDigit>
  Block carry_of(const char* at) {
    if constexpr (kDigit == 0) {
      return load<Block>(at);
    } else {
      const Block first = carry_of<kDigit - 1>(at);
      const Block second = carry_of<kDigit - 1>(at + (sizeof(Block) << (kDigit - 1)));
      Block& digit = digits_[kDigit - 1];
      const Block odd{first.bits ^ second.bits};
      const Block carry{(first.bits & second.bits) | (odd.bits & digit.bits)};
      digit.bits ^= odd.bits;
      return carry;
    }
  }

  std::array<Block, kDigits> digits_{};
  std::int64_t carried_ = 0;
};

// The operation changes its first argument, which is a byte or a vector.
template <typename Operation>
void combine(std::string_view first, std::string_view second, char* result, Operation operation) {
  const std::size_t size = std::min(first.size(), second.size());
  std::size_t at = 0;
#pragma GCC unroll 4
  for (; at + sizeof(Block) <= size; at += sizeof(Block)) {
    auto block = load<Block>(&first[at]);
    operation(block.bits, load<Block>(&second[at]).bits);
    put(result + at, block);
  }
  for (; at < size; ++at) {
    char byte = first[at];
    operation(byte, second[at]);
    result[at] = byte;
  }
}

}  // namespace

MIFTAH_VECTORISED std::int64_t count_ones(std::string_view bytes) {
  Counter counter;
  for (; bytes.size() >= Counter::kStride; bytes.remove_prefix(Counter::kStride))
    counter.add_stride(bytes.data());
  std::int64_t ones = counter.total();
  for (; bytes.size() >= sizeof(Word); bytes.remove_prefix(sizeof(Word)))
    ones += std::popcount(load<Word>(bytes.data()));
  for (const char byte : bytes) ones += std::popcount(static_cast<std::uint8_t>(byte));
  return ones;
}

std::size_t count_leading(std::string_view bytes, char byte) {
  std::array<char, 512> same;
  same.fill(byte);
  std::size_t count = 0;
  while (bytes.substr(count).starts_with(std::string_view(same))) count += same.size();
  return std::min(bytes.find_first_not_of(byte, count), bytes.size());
}

MIFTAH_VECTORISED void combine_bits(BitOperation operation, std::string_view first, std::string_view second,
                                    std::span<char> result) {
  char* const to = result.data();
  switch (operation) {
    case BitOperation::And:
      combine(first, second, to, [](auto& bits, const auto& other) { bits &= other; });
      break;
    case BitOperation::Or:
      combine(first, second, to, [](auto& bits, const auto& other) { bits |= other; });
      break;
    case BitOperation::Xor:
      combine(first, second, to, [](auto& bits, const auto& other) { bits ^= other; });
      break;
    case BitOperation::Not:
      return combine(first, first, to, [](auto& bits, const auto& same) { bits = ~same; });
  }
  const std::size_t both = std::min(first.size(), second.size());
  const std::string_view rest =
      operation == BitOperation::And ? "" : (first.size() > both ? first : second).substr(both);
  if (rest.data() != to + both) put_bytes(to + both, rest);
  std::ranges::fill(result.subspan(both + rest.size()), 0);
}

}  // namespace miftah
