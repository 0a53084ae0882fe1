// BITFIELD: integers of any width, at any bit of a string.

#include "protocol/commands/commands.hpp"
#include "protocol/commands/ranges.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

// Holds any field's value plus any increment, and the up to nine bytes that a field touches.
__extension__ using Wide = __int128;

enum class Overflow : std::uint8_t { Wrap, Saturate, Fail };

struct Field {
  Wide mask() const { return (Wide{1} << width) - 1; }
  Wide lowest() const { return is_signed ? -(Wide{1} << (width - 1)) : 0; }
  Wide highest() const { return lowest() + mask(); }
  Wide wrapped(Wide number) const { return ((number - lowest()) & mask()) + lowest(); }

  std::size_t first_byte() const { return offset / 8; }
  std::size_t end_byte() const { return (offset + width + 7) / 8; }
  std::size_t spare_bits() const { return 8 * end_byte() - offset - width; }

  // The bytes that it touches, as one big-endian number.
  Wide window(std::string_view value) const {
    Wide bytes = 0;
    for (std::size_t i = first_byte(); i < end_byte(); ++i) {
      bytes = bytes << 8 | (i < value.size() ? static_cast<std::uint8_t>(value[i]) : 0);
    }
    return bytes;
  }
  Wide read(std::string_view value) const { return wrapped(window(value) >> spare_bits()); }

  std::optional<Wide> fit(Wide number, Overflow overflow) const {
    if (overflow == Overflow::Saturate) return std::clamp(number, lowest(), highest());
    if (overflow == Overflow::Fail && wrapped(number) != number) return std::nullopt;
    return wrapped(number);
  }

  std::size_t offset;
  unsigned width;
  bool is_signed;
};

struct Step {
  enum class Verb : std::uint8_t { Get, Set, Add };

  Wide result_from(Wide old) const {
    if (verb == Verb::Add) return old + operand;
    // As in Redis, a negative number is too large for an unsigned field, not too small.
    return field.is_signed ? Wide{operand} : Wide{static_cast<std::uint64_t>(operand)};
  }

  Verb verb;
  Overflow overflow;
  Field field;
  std::int64_t operand;
};
using Steps = std::pmr::vector<Step>;
using Verb = Step::Verb;

std::optional<Field> read_field(const Call& call, std::string_view type, std::string_view place) {
  const bool is_signed = type.starts_with('i');
  const std::int64_t width =
      is_signed || type.starts_with('u') ? parse_integer(type.substr(1)).value_or(0) : 0;
  if (width < 1 || width > (is_signed ? 64 : 63)) {
    call.reply.error(
        "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.");
    return std::nullopt;
  }
  const auto bits = static_cast<unsigned>(width);
  const std::optional<std::size_t> offset = bit_offset(call, place, bits);
  if (!offset) return std::nullopt;
  return Field{*offset, bits, is_signed};
}

std::optional<Overflow> read_overflow(const Call& call, std::string_view word) {
  if (is_word(word, "wrap")) return Overflow::Wrap;
  if (is_word(word, "sat")) return Overflow::Saturate;
  if (is_word(word, "fail")) return Overflow::Fail;
  call.reply.error("ERR Invalid OVERFLOW type specified");
  return std::nullopt;
}

std::optional<Verb> read_verb(const Call& call, Args words) {
  if (is_word(words[0], "get") && words.size() > 2) return Verb::Get;
  if (is_word(words[0], "set") && words.size() > 3) return Verb::Set;
  if (is_word(words[0], "incrby") && words.size() > 3) return Verb::Add;
  call.reply.error(kSyntaxError);
  return std::nullopt;
}

// Returns false after replying with an error.
bool read_steps(const Call& call, Steps& steps) {
  std::optional<Overflow> overflow = Overflow::Wrap;
  for (std::size_t i = 2; i < call.args.size();) {
    const Args words = call.args.subspan(i);
    if (is_word(words[0], "overflow") && words.size() > 1) {
      overflow = read_overflow(call, words[1]);
      if (!overflow) return false;
      i += 2;
      continue;
    }
    const std::optional<Verb> verb = read_verb(call, words);
    if (!verb) return false;
    const std::optional<Field> field = read_field(call, words[1], words[2]);
    if (!field) return false;
    const std::optional<std::int64_t> operand = verb == Verb::Get ? 0 : call.integer(i + 3);
    if (!operand) return false;
    steps.push_back({*verb, *overflow, *field, *operand});
    i += verb == Verb::Get ? 3 : 4;
  }
  return true;
}

void write_field(const Call& call, std::string_view value, const Field& field, Wide number) {
  const Wide others = field.window(value) & ~(field.mask() << field.spare_bits());
  Wide window = others | (number & field.mask()) << field.spare_bits();
  std::array<char, sizeof(Wide)> bytes{};
  const std::size_t size = field.end_byte() - field.first_byte();
  for (std::size_t i = size; i > 0; --i, window >>= 8) bytes[i - 1] = static_cast<char>(window);
  call.store().patch(call.key, field.first_byte(), {bytes.data(), size});
}

void perform(const Call& call, const Step& step) {
  const std::string_view value = value_of(call.store().find(call.key));
  const Wide old = step.field.read(value);
  const std::optional<Wide> result =
      step.verb == Verb::Get ? old : step.field.fit(step.result_from(old), step.overflow);
  if (!result) return call.reply.null();
  if (*result != old) write_field(call, value, step.field, *result);
  call.reply.integer(static_cast<std::int64_t>(step.verb == Verb::Add ? *result : old));
}

void bitfield(const Call& call) {
  Scratch<kKiB> scratch(call.store().memory());
  Steps steps(&scratch);
  if (!read_steps(call, steps)) return;
  std::size_t written_size = 0;
  for (const Step& step : steps) {
    if (step.verb != Verb::Get) written_size = std::max(written_size, step.field.end_byte());
  }
  if (written_size > 0 && !call.spec.writes()) {
    return call.reply.error("ERR BITFIELD_RO only supports the GET subcommand");
  }
  const Record old = written_size > 0 ? call.store().find(call.key) : call.read(call.key);
  if (call.is_wrong_type(old)) return;
  if (written_size > kMaxValueBytes) return call.reply.error(kValueTooLarge);
  // The string grows once, and even for a write that then overflows.
  if (written_size > value_of(old).size()) patch_or_create(call, old, written_size - 1, {"\0", 1});
  call.reply.array(steps.size());
  for (const Step& step : steps) perform(call, step);
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"bitfield",    1, kMany, kFirstKey, Adds,  bitfield, kSlow},
  {"bitfield_ro", 1, kMany, kFirstKey, Reads, bitfield},
});
// clang-format on

}  // namespace

constinit const CommandRows kBitFieldRows = kRows;

}  // namespace miftah::commands
