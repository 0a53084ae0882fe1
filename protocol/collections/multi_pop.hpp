#pragma once

// Commands that count their keys: what lists and sets share with sorted sets.

#include "protocol/collections/common.hpp"

namespace miftah::commands {

// The readers here reply with an error if the words are wrong.

inline std::optional<std::size_t> read_key_count(const Call& call, std::size_t index) {
  return read_count(call, index, 1, "ERR numkeys should be greater than 0");
}

// The word after LIMIT, in SINTERCARD and ZINTERCARD. For 0, which means none, it gives SIZE_MAX.
inline std::optional<std::size_t> read_limit(const Call& call, std::size_t index) {
  const std::optional<std::size_t> limit = read_count(call, index, 0, "ERR LIMIT can't be negative");
  return limit == 0 ? SIZE_MAX : limit;
}

// LMPOP and ZMPOP: numkeys key... <front | back> [COUNT count]
struct MultiPop {
  Args keys;
  bool from_back = false;
  std::size_t count = 1;
};

// `index` is that of numkeys. The two words are in lower case.
inline std::optional<MultiPop> read_multi_pop(const Call& call, std::size_t index, std::string_view front,
                                              std::string_view back) {
  const auto syntax_error = [&] {
    call.reply.error(kSyntaxError);
    return std::nullopt;
  };
  const std::optional<std::size_t> keys = read_key_count(call, index);
  if (!keys) return std::nullopt;
  const std::size_t end_at = index + *keys + 1;
  if (end_at >= call.args.size()) return syntax_error();
  MultiPop pop{call.args.subspan(index + 1, *keys), is_word(call.args[end_at], back)};
  if (!pop.from_back && !is_word(call.args[end_at], front)) return syntax_error();

  const Args options = call.args.subspan(end_at + 1);
  if (options.empty()) return pop;
  if (options.size() < 2 || !is_word(options[0], "count")) return syntax_error();
  const std::optional<std::size_t> count =
      read_count(call, end_at + 2, 1, "ERR count should be greater than 0");
  if (!count) return std::nullopt;
  if (options.size() > 2) return syntax_error();
  pop.count = *count;
  return pop;
}

// Replies with the first of the keys that exists, paired with the reply of pop(collection). Returns false,
// without a reply, if none exists. An error counts as a reply.
template <typename Pop>
bool pop_from_first(const Call& call, Args keys, Type type, Pop pop, std::size_t reply_size = 2) {
  for (const std::string_view name : keys) {
    std::optional<Collection> collection = open(call, Key(call.db(), name), type);
    if (!collection) return true;
    if (!collection->exists()) continue;
    call.reply.array(reply_size);
    call.reply.text(name);
    pop(*collection);
    return true;
  }
  return false;
}

}  // namespace miftah::commands
