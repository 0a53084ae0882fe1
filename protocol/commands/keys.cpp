#include <fmt/core.h>

#include <charconv>
#include <utility>

#include "protocol/commands/commands.hpp"
#include "protocol/glob.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

struct Search {
  std::string_view pattern = "*";
  std::size_t effort = 10;  // how many keys to look at
  bool wants_strings = true;
};

// Replies with each matching key from the cursor on, moves the cursor, and returns their count.
std::size_t list_keys(const Call& call, const Search& search, Cursor& cursor) {
  constexpr std::size_t kKeysAtOnce = 128;
  std::vector<Seen>& seen = call.service.seen;
  std::size_t count = 0;
  for (std::size_t looked = 0; looked < search.effort && cursor < kEndCursor;
       looked += std::max<std::size_t>(seen.size(), 1)) {
    seen.clear();
    cursor = call.store().walk(call.client.db, cursor, std::min(search.effort - looked, kKeysAtOnce), seen);
    for (const Seen& key : seen) {
      if (!search.wants_strings || key.record.deadline() < call.store().now()) continue;
      if (!glob_matches(search.pattern, key.record.key())) continue;
      call.reply.text(key.record.key());
      ++count;
    }
  }
  return count;
}

std::optional<Search> read_search(const Call& call) {
  constexpr std::array<std::string_view, 6> kTypes{"string", "list", "set", "zset", "hash", "stream"};
  Search search;
  for (std::size_t i = 2; i < call.args.size(); i += 2) {
    const std::string_view option = i + 1 < call.args.size() ? call.args[i] : "";
    std::string error;
    if (is_word(option, "match")) {
      search.pattern = call.args[i + 1];
    } else if (is_word(option, "count")) {
      const std::optional<std::int64_t> count = call.integer(i + 1);
      if (!count) return std::nullopt;
      if (*count < 1) error = kSyntaxError;
      search.effort = *count;
    } else if (is_word(option, "type")) {
      const auto is_given = [&](std::string_view type) { return is_word(call.args[i + 1], type); };
      search.wants_strings = is_given("string");
      if (std::none_of(kTypes.begin(), kTypes.end(), is_given)) {
        error = fmt::format("ERR unknown type name '{}'", printable(call.args[i + 1]));
      }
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

}  // namespace

void del(const Call& call) {
  std::int64_t erased = 0;
  call.for_each_key(
      1, [&](const Key& key, std::size_t /*index*/) { erased += call.store().erase(key) ? 1 : 0; });
  call.reply.found(erased);
}

void exists(const Call& call) {
  std::int64_t present = 0;
  call.for_each_key(1, [&](const Key& key, std::size_t /*index*/) { present += call.read(key) ? 1 : 0; });
  call.reply.found(present);
}

void type(const Call& call) {
  call.reply.status(call.read(call.key) ? "string" : "none");
}

void rename_key(const Call& call) {
  const bool only_if_absent = call.spec.command == Command::RenameNx;
  const Key target(call.client.db, call.args[2]);
  const Record source = call.store().find(call.key);
  if (!source) return call.reply.error("ERR no such key");
  const std::size_t size = source.value().size();
  if (only_if_absent && call.store().find(target)) return call.reply.integer(0);
  const std::size_t longer_by = target.bytes.size() - std::min(target.bytes.size(), call.key.bytes.size());
  if (!call.admit({.growth = longer_by, .copy = size, .upkeep = true})) return;
  call.store().rename(call.key, target);
  if (only_if_absent) return call.reply.integer(1);
  call.reply.ok();
}

void scan(const Call& call) {
  Cursor cursor = 0;
  const std::string_view digits = call.args[1];
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), cursor);
  if (error != std::errc() || end != digits.end()) return call.reply.error("ERR invalid cursor");
  const std::optional<Search> search = read_search(call);
  if (!search) return;
  const Output::Mark start = call.reply.output().mark();
  const std::size_t count = list_keys(call, *search, cursor);
  call.reply.scan_page_at(start, cursor < kEndCursor ? cursor : 0, count);
}

void keys(const Call& call) {
  Cursor cursor = 0;
  const Output::Mark start = call.reply.output().mark();
  call.reply.array_at(start, list_keys(call, {.pattern = call.args[1], .effort = SIZE_MAX}, cursor));
}

void dbsize(const Call& call) {
  call.reply.integer(static_cast<std::int64_t>(call.store().size(call.client.db)));
}

bool is_flush_mode(Args words) {
  return words.empty() || (words.size() == 1 && (is_word(words[0], "sync") || is_word(words[0], "async")));
}

void flush(const Call& call) {
  if (!is_flush_mode(call.args.subspan(1))) return call.reply.error(kSyntaxError);
  for (Db db = 0; db < kDatabases; ++db) {
    if (db == call.client.db || call.spec.command == Command::FlushAll) call.store().flush(db);
  }
  call.reply.ok();
}

void select_db(const Call& call) {
  const std::optional<std::int64_t> db = call.integer(1);
  if (!db) return;
  if (!std::in_range<std::int32_t>(*db)) {
    return call.reply.error("ERR value is out of range, value must between -2147483648 and 2147483647");
  }
  if (*db < 0 || *db >= kDatabases) return call.reply.error("ERR DB index is out of range");
  call.client.db = static_cast<Db>(*db);
  call.reply.ok();
}

}  // namespace miftah::commands
