#include "protocol/commands/deadlines.hpp"

#include <fmt/format.h>

#include "protocol/commands/commands.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

// The server's time from which the unit counts.
std::int64_t origin(const Call& call, TimeUnit unit) {
  return unit.from_now ? static_cast<std::int64_t>(call.store().now()) : call.service.clock.offset();
}

std::optional<Millis> read_deadline(const Call& call, std::size_t index, TimeUnit unit, std::int64_t least) {
  const std::optional<std::int64_t> amount = call.integer(index);
  if (!amount) return std::nullopt;
  std::int64_t deadline = 0;
  if (*amount < least || __builtin_mul_overflow(*amount, unit.millis, &deadline) ||
      __builtin_add_overflow(deadline, origin(call, unit), &deadline)) {
    call.reply.error(fmt::format("ERR invalid expire time in '{}' command", call.spec.name));
    return std::nullopt;
  }
  return std::max<std::int64_t>(deadline, 0);
}

struct Conditions {
  bool allow(Millis current, Millis wanted) const {
    return !(nx && current != kNever) && !(xx && current == kNever) && !(gt && wanted <= current) &&
           !(lt && wanted >= current);
  }

  bool nx = false;
  bool xx = false;
  bool gt = false;
  bool lt = false;
};

std::optional<Conditions> read_conditions(const Call& call) {
  Conditions when;
  for (const std::string_view word : call.args.subspan(3)) {
    if (is_word(word, "nx")) {
      when.nx = true;
    } else if (is_word(word, "xx")) {
      when.xx = true;
    } else if (is_word(word, "gt")) {
      when.gt = true;
    } else if (is_word(word, "lt")) {
      when.lt = true;
    } else {
      call.reply.error(fmt::format("ERR Unsupported option {}", printable(word)));
      return std::nullopt;
    }
  }
  if (when.nx && (when.xx || when.gt || when.lt)) {
    call.reply.error("ERR NX and XX, GT or LT options at the same time are not compatible");
  } else if (when.gt && when.lt) {
    call.reply.error("ERR GT and LT options at the same time are not compatible");
  } else {
    return when;
  }
  return std::nullopt;
}

template <const TimeUnit& kUnit>
void expire(const Call& call) {
  const std::optional<Conditions> conditions = read_conditions(call);
  if (!conditions) return;
  const auto deadline = read_deadline(call, 2, kUnit, std::numeric_limits<std::int64_t>::min());
  if (!deadline) return;
  const Record record = call.store().find(call.key);
  if (!record || !conditions->allow(record.deadline(), *deadline)) return call.reply.found(0);
  apply_deadline(call, *deadline);
  call.reply.found(1);
}

template <const TimeUnit& kUnit>
void ttl(const Call& call) {
  const Record record = call.read(call.key);
  if (!record) return call.reply.absent(-2);
  if (record.deadline() == kNever) return call.reply.integer(-1);
  const Millis left = record.deadline() - origin(call, kUnit);
  call.reply.integer(static_cast<std::int64_t>((left + kUnit.millis / 2) / kUnit.millis));
}

void persist(const Call& call) {
  const Record record = call.store().find(call.key);
  const bool timed = record && record.deadline() != kNever;
  // NOT_FOUND would tell a person that the key is missing.
  const bool report_found = timed || (record && call.speaks(Dialect::Line));
  if (timed) call.store().set_deadline(call.key, kNever);
  call.reply.found(report_found ? 1 : 0);
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"expire",      2, kMany, kFirstKey, Changes, expire<kSeconds>, kNeedsNoUndo, "EXPIRE <key> <seconds>"},
  {"pexpire",     2, kMany, kFirstKey, Changes, expire<kMillis>, kNeedsNoUndo},
  {"expireat",    2, kMany, kFirstKey, Changes, expire<kUnixSeconds>, kNeedsNoUndo},
  {"pexpireat",   2, kMany, kFirstKey, Changes, expire<kUnixMillis>, kNeedsNoUndo},
  {"ttl",         1, 1,     kFirstKey, Reads,   ttl<kSeconds>, 0, "TTL <key>"},
  {"pttl",        1, 1,     kFirstKey, Reads,   ttl<kMillis>},
  {"expiretime",  1, 1,     kFirstKey, Reads,   ttl<kUnixSeconds>},
  {"pexpiretime", 1, 1,     kFirstKey, Reads,   ttl<kUnixMillis>},
  {"persist",     1, 1,     kFirstKey, Changes, persist, kNeedsNoUndo, "PERSIST <key>"},
});
// clang-format on

}  // namespace

constinit const CommandRows kDeadlineRows = kRows;

std::optional<Millis> positive_deadline(const Call& call, std::size_t index, TimeUnit unit) {
  return read_deadline(call, index, unit, 1);
}

void apply_deadline(const Call& call, Millis deadline) {
  if (deadline > call.store().now()) return call.store().set_deadline(call.key, deadline);
  call.store().erase(call.key);
}

}  // namespace miftah::commands
