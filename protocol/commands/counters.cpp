#include <fmt/format.h>

#include "protocol/commands/commands.hpp"
#include "protocol/commands/numbers.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

// Keeps the key's deadline.
void replace_value(const Call& call, Record old, std::string_view value) {
  call.store().set(call.key, value, old ? old.deadline() : kNever);
}

void add(const Call& call, std::int64_t amount) {
  const Record old = call.store().find(call.key);
  if (call.is_wrong_type(old)) return;
  const std::optional<std::int64_t> current = old ? parse_integer(old.value()) : 0;
  if (!current) return call.reply.error(kNotAnInteger);
  const std::optional<std::int64_t> sum = add_integers(call, *current, amount);
  if (!sum) return;
  const fmt::format_int formatted(*sum);
  const std::string_view digits(formatted.data(), formatted.size());
  replace_value(call, old, digits);
  call.reply.integer(digits);
}

void incr(const Call& call) {
  add(call, 1);
}

void decr(const Call& call) {
  add(call, -1);
}

void incrby(const Call& call) {
  if (const std::optional<std::int64_t> amount = call.integer(2)) add(call, *amount);
}

void decrby(const Call& call) {
  const std::optional<std::int64_t> amount = call.integer(2);
  if (!amount) return;
  if (*amount == std::numeric_limits<std::int64_t>::min()) {
    return call.reply.error("ERR decrement would overflow");
  }
  add(call, -*amount);
}

void incrbyfloat(const Call& call) {
  const Record old = call.store().find(call.key);
  if (call.is_wrong_type(old)) return;
  const std::optional<long double> current = old ? parse_float(old.value()) : 0;
  const std::optional<long double> amount = parse_float(call.args[2]);
  if (!current || !amount) return call.reply.error(kNotAFloat);
  const std::optional<std::string> sum = add_floats(call, *current, *amount);
  if (!sum) return;
  replace_value(call, old, *sum);
  call.reply.text(*sum);
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"incr",        1, 1, kFirstKey, Adds, incr, kNeedsNoUndo, "INCR <key>"},
  {"decr",        1, 1, kFirstKey, Adds, decr, kNeedsNoUndo, "DECR <key>"},
  {"incrby",      2, 2, kFirstKey, Adds, incrby, kNeedsNoUndo, "INCRBY <key> <n>"},
  {"decrby",      2, 2, kFirstKey, Adds, decrby, kNeedsNoUndo, "DECRBY <key> <n>"},
  {"incrbyfloat", 2, 2, kFirstKey, Adds, incrbyfloat},
});
// clang-format on

}  // namespace

constinit const CommandRows kCounterRows = kRows;

}  // namespace miftah::commands
