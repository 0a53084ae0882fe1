#include "protocol/commands/ranges.hpp"

#include "protocol/commands/commands.hpp"

namespace miftah::commands {
namespace {

std::int64_t length_of(Record record) {
  return std::ssize(value_of(record));
}

// Replies with the new length.
void write_at(const Call& call, Record old, std::size_t offset, std::string_view bytes) {
  const std::size_t size = std::max(value_of(old).size(), offset + bytes.size());
  if (size > kMaxValueBytes) return call.reply.error(kValueTooLarge);
  patch_or_create(call, old, offset, bytes);
  call.reply.integer(static_cast<std::int64_t>(size));
}

void append(const Call& call) {
  const Record old = call.store().find(call.key);
  if (!call.is_wrong_type(old)) write_at(call, old, length_of(old), call.args[2]);
}

void setrange(const Call& call) {
  const std::optional<std::int64_t> offset = call.integer(2);
  if (!offset) return;
  if (*offset < 0) return call.reply.error("ERR offset is out of range");
  const Record old = call.store().find(call.key);
  if (call.is_wrong_type(old)) return;
  if (call.args[3].empty()) return call.reply.integer(length_of(old));
  write_at(call, old, *offset, call.args[3]);
}

void value_length(const Call& call) {
  const Record record = call.read(call.key);
  if (!call.is_wrong_type(record)) call.reply.integer(length_of(record));
}

void getrange(const Call& call) {
  const std::optional<std::int64_t> start = call.integer(2);
  if (!start) return;
  const std::optional<std::int64_t> end = call.integer(3);
  if (!end) return;
  const Record record = call.read(call.key);
  if (call.is_wrong_type(record)) return;
  const auto [first, last] = clamp_range(*start, *end, length_of(record));
  if (first > last || is_backwards(*start, *end)) return call.reply.text("");
  call.reply.value_part(record, first, last - first + 1);
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"append",   2, 2, kFirstKey, Adds,  append, kNeedsNoUndo},
  {"setrange", 3, 3, kFirstKey, Adds,  setrange, kSlow},
  {"strlen",   1, 1, kFirstKey, Reads, value_length},
  {"getrange", 3, 3, kFirstKey, Reads, getrange},
  {"substr",   3, 3, kFirstKey, Reads, getrange},
});
// clang-format on

}  // namespace

constinit const CommandRows kRangeRows = kRows;

void patch_or_create(const Call& call, Record old, std::size_t offset, std::string_view bytes) {
  if (!old && offset == 0) return call.store().set(call.key, bytes, kNever);
  if (!old) {
    call.attempt.make_undoable(call);
    call.store().set_zeros(call.key, offset + bytes.size(), kNever);
  }
  call.store().patch(call.key, offset, bytes);
}

}  // namespace miftah::commands
