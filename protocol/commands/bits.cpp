// Strings as rows of bits. Bit 0 is the highest bit of the first byte.

#include "protocol/commands/bit_loops.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/commands/ranges.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

unsigned byte_at(std::string_view bytes, std::size_t index) {
  return index < bytes.size() ? static_cast<std::uint8_t>(bytes[index]) : 0;
}

unsigned mask_of(std::size_t bit) {
  return 0x80U >> bit % 8;
}

bool bit_at(std::string_view bytes, std::size_t bit) {
  return (byte_at(bytes, bit / 8) & mask_of(bit)) != 0;
}

std::int64_t ones_in_range(std::string_view bytes, StringRange bits) {
  const std::size_t first = bits.first / 8;
  const std::size_t last = bits.last / 8;
  const int before = std::popcount(byte_at(bytes, first) >> (8 - bits.first % 8));
  const int after = std::popcount(byte_at(bytes, last) & (mask_of(bits.last) - 1));
  return count_ones(bytes.substr(first, last - first + 1)) - before - after;
}

// Returns bits.last + 1 if there is none.
std::int64_t find_bit(std::string_view bytes, StringRange bits, bool wanted) {
  std::int64_t bit = bits.first;
  for (; bit <= bits.last; ++bit) {
    if (bit % 8 == 0) {
      const std::string_view before_last = bytes.substr(bit / 8, (bits.last - bit) / 8);
      bit += 8 * static_cast<std::int64_t>(count_leading(before_last, wanted ? '\0' : '\xFF'));
    }
    if (bit_at(bytes, bit) == wanted) break;
  }
  return bit;
}

// The words "[start [end [BYTE | BIT]]]".
struct Bounds {
  StringRange bits_of(std::string_view bytes) const {
    if (in_bits) return clamp_range(start, end, 8 * std::ssize(bytes));
    const auto [first, last] = clamp_range(start, end, std::ssize(bytes));
    return first > last ? StringRange{0, -1} : StringRange{8 * first, 8 * last + 7};
  }

  std::int64_t start = 0;
  std::int64_t end = -1;
  bool has_end = false;
  bool in_bits = false;
};

std::optional<Bounds> read_bounds(const Call& call, std::size_t index) {
  const Args words = call.args.subspan(index);
  const auto syntax_error = [&] {
    call.reply.error(kSyntaxError);
    return std::nullopt;
  };
  if (words.empty()) return Bounds();
  if (words.size() > 3) return syntax_error();
  const std::optional<std::int64_t> start = call.integer(index);
  if (!start) return std::nullopt;
  if (words.size() == 1) return Bounds{.start = *start};
  const bool in_bits = words.size() == 3 && is_word(words[2], "bit");
  if (words.size() == 3 && !in_bits && !is_word(words[2], "byte")) return syntax_error();
  const std::optional<std::int64_t> end = call.integer(index + 1);
  if (!end) return std::nullopt;
  return Bounds{.start = *start, .end = *end, .has_end = true, .in_bits = in_bits};
}

void setbit(const Call& call) {
  const std::optional<std::size_t> bit = bit_offset(call, call.args[2]);
  if (!bit) return;
  const bool wanted = call.args[3] == "1";
  if (!wanted && call.args[3] != "0") return call.reply.error("ERR bit is not an integer or out of range");
  const Record old = call.store().find(call.key);
  if (call.is_wrong_type(old)) return;
  const std::string_view bytes = value_of(old);
  const bool was = bit_at(bytes, *bit);
  if (was != wanted || *bit / 8 >= bytes.size()) {
    const auto byte = static_cast<char>(byte_at(bytes, *bit / 8) ^ (was != wanted ? mask_of(*bit) : 0));
    patch_or_create(call, old, *bit / 8, {&byte, 1});
  }
  call.reply.integer(was ? 1 : 0);
}

void getbit(const Call& call) {
  const std::optional<std::size_t> bit = bit_offset(call, call.args[2]);
  if (!bit) return;
  const Record record = call.read(call.key);
  if (!call.is_wrong_type(record)) call.reply.integer(bit_at(value_of(record), *bit) ? 1 : 0);
}

void bitcount(const Call& call) {
  const std::optional<Bounds> bounds = read_bounds(call, 2);
  if (!bounds) return;
  const Record record = call.read(call.key);
  if (call.is_wrong_type(record)) return;
  const StringRange bits = bounds->bits_of(value_of(record));
  const bool is_empty = bits.first > bits.last || is_backwards(bounds->start, bounds->end);
  call.reply.integer(is_empty ? 0 : ones_in_range(record.value(), bits));
}

void bitpos(const Call& call) {
  const std::optional<std::int64_t> wanted = call.integer(2);
  if (!wanted) return;
  if (*wanted != 0 && *wanted != 1) return call.reply.error("ERR The bit argument must be 1 or 0.");
  const std::optional<Bounds> bounds = read_bounds(call, 3);
  if (!bounds) return;
  const Record record = call.read(call.key);
  if (call.is_wrong_type(record)) return;
  if (!record) return call.reply.integer(*wanted == 1 ? -1 : 0);
  const StringRange bits = bounds->bits_of(record.value());
  if (bits.first > bits.last) return call.reply.integer(-1);
  const std::int64_t found = find_bit(record.value(), bits, *wanted == 1);
  const bool zeros_follow = *wanted == 0 && !bounds->has_end;
  call.reply.integer(found <= bits.last || zeros_follow ? found : -1);
}

constexpr auto kOperations =
    std::to_array<std::pair<std::string_view, BitOperation>>({{"and", BitOperation::And},
                                                              {"or", BitOperation::Or},
                                                              {"xor", BitOperation::Xor},
                                                              {"not", BitOperation::Not}});

void bitop(const Call& call) {
  const auto* named =
      std::ranges::find_if(kOperations, [&](auto known) { return is_word(call.args[1], known.first); });
  if (named == kOperations.end()) return call.reply.error(kSyntaxError);
  const BitOperation operation = named->second;
  const Args sources = call.args.subspan(3);
  if (operation == BitOperation::Not && sources.size() > 1) {
    return call.reply.error("ERR BITOP NOT must be called with a single source key.");
  }
  std::size_t size = 0;
  for (const std::string_view source : sources) {
    const Record record = call.read({call.db(), source});
    if (call.is_wrong_type(record)) return;
    size = std::max(size, value_of(record).size());
  }
  if (size == 0) {
    call.store().erase(call.key);
    return call.reply.integer(0);
  }
  Buffer buffer(call.store().memory());
  buffer.reserve(size);
  const std::span<char> result(buffer.end(), size);
  // Those that were due have gone by now, so no lookup moves another's value.
  const auto value = [&](std::size_t index) {
    return index < sources.size() ? value_of(call.store().find({call.db(), sources[index]})) : "";
  };
  const bool is_copy = sources.size() == 1 && operation != BitOperation::Not;
  combine_bits(is_copy ? BitOperation::Or : operation, value(0), value(1), result);
  for (std::size_t i = 2; i < sources.size(); ++i)
    combine_bits(operation, {result.data(), size}, value(i), result);
  const Store::Offer offer(call.store(), &buffer.blob());
  call.store().set(call.key, {result.data(), size}, kNever);
  call.reply.integer(static_cast<std::int64_t>(size));
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"setbit",   3, 3,     kFirstKey, Adds,  setbit, kNeedsNoUndo | kSlow},
  {"getbit",   2, 2,     kFirstKey, Reads, getbit},
  {"bitcount", 1, kMany, kFirstKey, Reads, bitcount, kSlow},
  {"bitpos",   2, kMany, kFirstKey, Reads, bitpos, kSlow},
  {"bitop",    3, kMany, {2, -1},   Adds,  bitop, kSlow},
});
// clang-format on

}  // namespace

constinit const CommandRows kBitRows = kRows;

std::optional<std::size_t> bit_offset(const Call& call, std::string_view word, unsigned field_width) {
  const bool in_fields = field_width > 0 && word.starts_with('#');
  const std::size_t unit = in_fields ? field_width : 1;
  const std::optional<std::int64_t> number = parse_integer(word.substr(in_fields ? 1 : 0));
  if (number && static_cast<std::size_t>(*number) <= (8 * kMaxValueBytes - 1) / unit) return *number * unit;
  call.reply.error("ERR bit offset is not an integer or out of range");
  return std::nullopt;
}

}  // namespace miftah::commands
