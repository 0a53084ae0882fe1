#include <fmt/format.h>

#include "protocol/collections/sampling.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/commands/numbers.hpp"

namespace miftah::commands {
namespace {

void reply_with_value(const Call& call, const std::optional<Element>& element) {
  element ? call.reply.text(element->value) : call.reply.null();
}

[[gnu::flatten]] void hget(const Call& call, Collection& hash) {
  reply_with_value(call, hash.find(call.args[2]));
}

void hmget(const Call& call, Collection& hash) {
  call.reply.array(call.args.size() - 2);
  for (const std::string_view field : call.args.subspan(2)) reply_with_value(call, hash.find(field));
}

void hstrlen(const Call& call, Collection& hash) {
  call.reply.integer(std::ssize(hash.find(call.args[2]).value_or(Element()).value));
}

template <bool kFields, bool kValues>
[[gnu::flatten]] void list_all(const Call& call, Collection& hash) {
  const std::size_t size = hash.size();
  kFields&& kValues ? call.reply.map(size) : call.reply.array(size);
  hash.for_each(0, size, [&](Element element) {
    if (kFields) call.reply.text(element.field);
    if (kValues) call.reply.text(element.value);
  });
}

template <bool kRepliesWithCount>
void hset(const Call& call) {
  if (call.args.size() % 2 != 0) return call.wrong_arity();
  std::optional<Collection> hash = open(call, call.key, Type::Hash);
  if (!hash) return;
  if (call.args.size() > 4) call.attempt.make_undoable(call);
  std::int64_t added = 0;
  for (std::size_t i = 2; i < call.args.size(); i += 2) {
    added += hash->put({call.args[i], call.args[i + 1]}) ? 1 : 0;
  }
  kRepliesWithCount ? call.reply.integer(added) : call.reply.ok();
}

void hsetnx(const Call& call, Collection& hash) {
  call.reply.integer(!hash.find(call.args[2]) && hash.put({call.args[2], call.args[3]}) ? 1 : 0);
}

void hincrby(const Call& call) {
  const std::optional<std::int64_t> amount = call.integer(3);
  if (!amount) return;
  std::optional<Collection> hash = open(call, call.key, Type::Hash);
  if (!hash) return;
  const std::optional<Element> old = hash->find(call.args[2]);
  const std::optional<std::int64_t> current = old ? parse_integer(old->value) : 0;
  if (!current) return call.reply.error("ERR hash value is not an integer");
  const std::optional<std::int64_t> sum = add_integers(call, *current, *amount);
  if (!sum) return;
  const fmt::format_int formatted(*sum);
  const std::string_view digits(formatted.data(), formatted.size());
  hash->put({call.args[2], digits});
  call.reply.integer(digits);
}

void hincrbyfloat(const Call& call) {
  const std::optional<long double> amount = parse_float(call.args[3]);
  if (!amount) return call.reply.error(kNotAFloat);
  if (!std::isfinite(*amount)) return call.reply.error("ERR value is NaN or Infinity");
  std::optional<Collection> hash = open(call, call.key, Type::Hash);
  if (!hash) return;
  const std::optional<Element> old = hash->find(call.args[2]);
  const std::optional<long double> current = old ? parse_float(old->value) : 0;
  if (!current) return call.reply.error("ERR hash value is not a float");
  const std::optional<std::string> sum = add_floats(call, *current, *amount);
  if (!sum) return;
  call.reply.text(*sum);
  call.reply.output().require_whole();
  hash->put({call.args[2], *sum});
}

// HGETDEL key FIELDS count field... As in Valkey, any word will do for FIELDS.
void hgetdel(const Call& call) {
  const Args fields = call.args.subspan(4);
  const std::optional<std::int64_t> count = call.integer(3);
  if (!count) return;
  if (*count != std::ssize(fields)) {
    return call.reply.error("ERR numfields should be greater than 0 and match the provided number of fields");
  }
  std::optional<Collection> hash = open(call, call.key, Type::Hash);
  if (!hash) return;
  FlatSet<std::string_view> named(call.store().memory(), fields.size());
  call.reply.array(fields.size());
  for (const std::string_view field : fields) {
    reply_with_value(call, named.insert(field, hash_key(field)) ? hash->find(field) : std::nullopt);
  }
  call.reply.output().require_whole();
  for (const std::string_view field : fields) hash->remove(field);
}

using enum Effect;
constexpr Type kHash = Type::Hash;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"hget",         2, 2,     kFirstKey, Reads,   with<kHash, hget>},
  {"hmget",        2, kMany, kFirstKey, Reads,   with<kHash, hmget>},
  {"hexists",      2, 2,     kFirstKey, Reads,   with<kHash, reply_with_presence>},
  {"hstrlen",      2, 2,     kFirstKey, Reads,   with<kHash, hstrlen>},
  {"hlen",         1, 1,     kFirstKey, Reads,   with<kHash, reply_with_size>},
  {"hgetall",      1, 1,     kFirstKey, Reads,   with<kHash, list_all<true, true>>},
  {"hkeys",        1, 1,     kFirstKey, Reads,   with<kHash, list_all<true, false>>},
  {"hvals",        1, 1,     kFirstKey, Reads,   with<kHash, list_all<false, true>>},
  {"hscan",        2, kMany, kFirstKey, Reads,   scan_elements<kHash>, kSlow},
  {"hrandfield",   1, kMany, kFirstKey, Reads,   random_elements<kHash>},
  {"hset",         3, kMany, kFirstKey, Adds,    hset<true>, kNeedsNoUndo},
  {"hmset",        3, kMany, kFirstKey, Adds,    hset<false>, kNeedsNoUndo},
  {"hsetnx",       3, 3,     kFirstKey, Adds,    with<kHash, hsetnx>, kNeedsNoUndo},
  {"hincrby",      3, 3,     kFirstKey, Adds,    hincrby, kNeedsNoUndo},
  {"hincrbyfloat", 3, 3,     kFirstKey, Adds,    hincrbyfloat, kNeedsNoUndo},
  {"hdel",         2, kMany, kFirstKey, Changes, with<kHash, remove_fields>, kNeedsNoUndo},
  {"hgetdel",      4, kMany, kFirstKey, Changes, hgetdel, kNeedsNoUndo},
});
// clang-format on

}  // namespace

constinit const CommandRows kHashRows = kRows;

}  // namespace miftah::commands
