#include "protocol/commands/commands.hpp"

namespace miftah::commands {
namespace {

// Writes the bytes into the key's value, creating or padding it, and replies with the new length.
void write_at(const Call& call, Record old, std::size_t offset, std::string_view bytes) {
  const bool exists = static_cast<bool>(old);
  const std::size_t size = std::max(exists ? old.value().size() : 0, offset + bytes.size());
  if (size > kMaxValueBytes) return call.reply.error(kValueTooLarge);
  if (!exists && offset == 0) {
    call.store().set(call.key, bytes, kNever);
  } else {
    if (!exists) call.store().set_zeros(call.key, size, kNever);
    call.store().patch(call.key, offset, bytes);
  }
  call.reply.integer(static_cast<std::int64_t>(size));
}

std::int64_t length_of(Record record) {
  return record ? std::ssize(record.value()) : 0;
}

void append(const Call& call) {
  const Record old = call.store().find(call.key);
  write_at(call, old, length_of(old), call.args[2]);
}

void setrange(const Call& call) {
  const std::optional<std::int64_t> offset = call.integer(2);
  if (!offset) return;
  if (*offset < 0) return call.reply.error("ERR offset is out of range");
  const Record old = call.store().find(call.key);
  if (call.args[3].empty()) return call.reply.integer(length_of(old));
  write_at(call, old, *offset, call.args[3]);
}

void value_length(const Call& call) {
  call.reply.integer(length_of(call.read(call.key)));
}

void getrange(const Call& call) {
  const std::optional<std::int64_t> start = call.integer(2);
  if (!start) return;
  const std::optional<std::int64_t> end = call.integer(3);
  if (!end) return;
  const Record record = call.read(call.key);
  const std::int64_t length = length_of(record);
  const auto from_start = [&](std::int64_t index) {
    return index < 0 ? std::max<std::int64_t>(length + index, 0) : index;
  };
  const std::int64_t first = from_start(*start);
  const std::int64_t last = std::min(from_start(*end), length - 1);
  if (first > last || (*start < 0 && *start > *end)) return call.reply.text("");
  call.reply.value_part(record, first, last - first + 1);
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"append",   2, 2, kFirstKey, Adds,  append, kNeedsNoUndo},
  {"setrange", 3, 3, kFirstKey, Adds,  setrange, kSlow},
  {"strlen",   1, 1, kFirstKey, Reads, value_length},
  {"getrange", 3, 3, kFirstKey, Reads, getrange},
});
// clang-format on

}  // namespace

constinit const CommandRows kRangeRows = kRows;

}  // namespace miftah::commands
