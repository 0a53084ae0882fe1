#include "protocol/commands/search.hpp"

#include <fmt/format.h>

#include <charconv>

#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

std::optional<Type> type_named(std::string_view word) {
  for (std::size_t i = 0; i < kTypeNames.size(); ++i) {
    if (is_word(word, kTypeNames[i])) return static_cast<Type>(i);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Cursor> read_cursor(const Call& call, std::size_t index) {
  Cursor cursor = 0;
  const std::string_view digits = call.args[index];
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), cursor);
  if (error == std::errc() && end == digits.end()) return cursor;
  call.reply.error("ERR invalid cursor");
  return std::nullopt;
}

std::optional<Search> read_search(const Call& call, std::optional<Type> within) {
  Search search;
  for (std::size_t i = call.spec.min_args + 1; i < call.args.size(); ++i) {
    const std::string_view option = call.args[i];
    const bool has_value = i + 1 < call.args.size();
    std::string error;
    if (is_word(option, "match") && has_value) {
      search.pattern = call.args[++i];
    } else if (is_word(option, "count") && has_value) {
      const std::optional<std::int64_t> count = call.integer(++i);
      if (!count) return std::nullopt;
      if (*count < 1) error = kSyntaxError;
      search.effort = *count;
    } else if (is_word(option, "type") && has_value && !within) {
      search.type = type_named(call.args[++i]);
      if (!search.type) error = fmt::format("ERR unknown type name '{}'", printable(call.args[i]));
    } else if (is_word(option, "novalues")) {
      if (within != Type::Hash) error = "ERR NOVALUES option can only be used in HSCAN";
      search.with_values = false;
    } else if (is_word(option, "noscores")) {
      if (within != Type::SortedSet) error = "ERR NOSCORES option can only be used in ZSCAN";
      search.with_values = false;
    } else {
      error = kSyntaxError;
    }
    if (!error.empty()) {
      call.reply.error(error);
      return std::nullopt;
    }
  }
  return search;
}

}  // namespace miftah::commands
