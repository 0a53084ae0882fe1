#include <fmt/format.h>

#include <utility>

#include "protocol/commands/commands.hpp"
#include "protocol/commands/glob.hpp"
#include "protocol/commands/search.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

constexpr std::size_t kKeysAtOnce = 128;
constexpr std::chrono::microseconds kListingSlice{150};

// Adds a key to the line protocol's list, in quotes if it could be misread.
void add_to_line(Output& output, std::string_view key, bool is_first) {
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7F; };
  const auto is_special = [&](char c) { return is_control(c) || c == ' ' || c == '"' || c == '\''; };
  output.append(is_first ? "VALUE " : " ");
  if (!key.empty() && std::ranges::none_of(key, is_special)) return output.append(key);
  std::string quoted = "\"";
  for (const char c : key) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += is_control(c) ? fmt::format("\\x{:02x}", static_cast<unsigned char>(c)) : std::string(1, c);
  }
  output.append(quoted + '"');
}

// Replies with each matching key from the cursor on, moves the cursor, and counts them.
void list_keys(const Call& call, const Search& search, Cursor& cursor, std::size_t& count) {
  Scratch<sizeof(Entry) * Index::kSegmentSlots> scratch(call.store().memory());
  Entries seen(&scratch);
  seen.reserve(Index::kSegmentSlots);
  for (std::size_t looked = 0; looked < search.effort && cursor < kEndCursor;
       looked += std::max<std::size_t>(seen.size(), 1)) {
    seen.clear();
    cursor = call.store().walk(call.db(), cursor, std::min(search.effort - looked, kKeysAtOnce), seen);
    for (const Entry& key : seen) {
      if (key.record.deadline() < call.store().now()) continue;
      if (search.type && key.record.type() != search.type) continue;
      if (!glob_matches(search.pattern, key.record.key())) continue;
      if (call.speaks(Dialect::Line)) {
        add_to_line(call.reply.output(), key.record.key(), count == 0);
      } else {
        call.reply.text(key.record.key());
      }
      ++count;
    }
  }
}

void del(const Call& call) {
  std::int64_t erased = 0;
  call.for_each_key(
      [&](const Key& key, std::size_t /*index*/) { erased += call.store().erase(key) ? 1 : 0; });
  call.reply.found(erased);
}

void exists(const Call& call) {
  std::int64_t present = 0;
  call.for_each_key([&](const Key& key, std::size_t /*index*/) { present += call.read(key) ? 1 : 0; });
  call.reply.found(present);
}

void type(const Call& call) {
  const Record record = call.read(call.key);
  if (record) return call.reply.status(name_of(record.type()));
  call.speaks(Dialect::Line) ? call.reply.null() : call.reply.status("none");
}

template <bool kOnlyIfAbsent>
void rename_key(const Call& call) {
  const Key target(call.db(), call.args[2]);
  if (!call.store().find(call.key)) return call.reply.error(kNoSuchKey);
  if (kOnlyIfAbsent && call.store().find(target)) return call.reply.integer(0);
  call.store().rename(call.key, target);
  kOnlyIfAbsent ? call.reply.integer(1) : call.reply.ok();
}

// Replies with an error if the word names no database.
std::optional<Db> read_db(const Call& call, std::size_t index) {
  const std::optional<std::int64_t> db = call.integer(index);
  if (!db) return std::nullopt;
  if (*db >= 0 && *db < (call.service.cluster ? 1 : kDatabases)) return static_cast<Db>(*db);
  call.reply.error(std::in_range<std::int32_t>(*db)
                       ? "ERR DB index is out of range"
                       : "ERR value is out of range, value must between -2147483648 and 2147483647");
  return std::nullopt;
}

// Replies, and returns whether the call's key is to be copied or moved there.
bool may_transfer(const Call& call, const Key& target, bool replace, bool copies) {
  if (target.db == call.db() && target.bytes == call.key.bytes) {
    call.reply.error("ERR source and destination objects are the same");
    return false;
  }
  const Record source = copies ? call.read(call.key) : call.store().find(call.key);
  const bool allowed = source && (replace || !call.store().find(target));
  call.reply.integer(allowed ? 1 : 0);
  return allowed;
}

void copy_key(const Call& call) {
  std::optional<Db> db = call.db();
  bool replace = false;
  for (std::size_t i = 3; i < call.args.size(); ++i) {
    if (is_word(call.args[i], "replace")) {
      replace = true;
    } else if (is_word(call.args[i], "db") && i + 1 < call.args.size()) {
      db = read_db(call, ++i);
      if (!db) return;
    } else {
      return call.reply.error(kSyntaxError);
    }
  }
  const Key target(*db, call.args[2]);
  if (may_transfer(call, target, replace, true)) call.store().copy(call.key, target);
}

void move_key(const Call& call) {
  const std::optional<Db> db = read_db(call, 2);
  if (!db) return;
  const Key target(*db, call.args[1]);
  if (may_transfer(call, target, false, false)) call.store().rename(call.key, target);
}

void scan(const Call& call) {
  std::optional<Cursor> cursor = read_cursor(call, 1);
  if (!cursor) return;
  const std::optional<Search> search = read_search(call);
  if (!search) return;
  const Output::Mark start = call.reply.output().mark();
  std::size_t count = 0;
  list_keys(call, *search, *cursor, count);
  call.reply.scan_page_at(start, *cursor < kEndCursor ? *cursor : 0, count);
}

// What an unfinished KEYS has found in its earlier slices.
struct Listing : Wait {
  explicit Listing(Memory& memory) : text(memory) {}
  std::size_t bytes() const override { return text.capacity(); }

  Buffer text;
  Cursor cursor = 0;
  std::size_t count = 0;
};

// Moves a slice's keys out of the reply and into the client's listing. If that throws, the listing is as it
// was.
Listing& keep_slice(const Call& call, Output::Mark start, Cursor cursor, std::size_t count) {
  Output& output = call.reply.output();
  output.require_whole();
  if (!call.client.wait) call.client.wait = std::make_unique<Listing>(call.store().memory());
  auto& listing = dynamic_cast<Listing&>(*call.client.wait);
  listing.text.append(output.text().view().substr(start.text));
  output.rewind(start);
  listing.cursor = cursor;
  listing.count = count;
  listing.goes_on = cursor < kEndCursor;
  return listing;
}

void keys(const Call& call) {
  const auto* earlier = dynamic_cast<const Listing*>(call.client.wait.get());
  Cursor cursor = earlier != nullptr ? earlier->cursor : 0;
  std::size_t count = earlier != nullptr ? earlier->count : 0;
  Output& output = call.reply.output();
  const Output::Mark start = output.mark();
  const auto end = Clock::now() + kListingSlice;
  const Search step{.pattern = call.args[1], .effort = call.may_wait() ? kKeysAtOnce : SIZE_MAX};
  do {
    list_keys(call, step, cursor, count);
  } while (cursor < kEndCursor && Clock::now() < end);

  if (earlier != nullptr || cursor < kEndCursor) {
    const Buffer& text = keep_slice(call, start, cursor, count).text;
    if (cursor < kEndCursor) return;
    text.blob() ? output.append(Slice{.blob = Blob(text.blob().run()), .size = text.size()})
                : output.append(text.view());
  }
  if (!call.speaks(Dialect::Line)) return call.reply.array_at(start, count);
  count == 0 ? call.reply.null() : output.append("\n");
}

void dbsize(const Call& call) {
  call.reply.integer(static_cast<std::int64_t>(call.store().size(call.db())));
}

template <bool kEveryDatabase>
void flush(const Call& call) {
  if (!is_flush_mode(call.args.subspan(1))) return call.reply.error(kSyntaxError);
  for (Db db = 0; db < kDatabases; ++db) {
    if (kEveryDatabase || db == call.db()) call.store().flush(db);
  }
  call.reply.ok();
}

void select_db(const Call& call) {
  const std::optional<Db> db = read_db(call, 1);
  if (!db) return;
  call.client.mode.db = *db;
  call.reply.ok();
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"del",      1, kMany, kAllKeys,  Changes, del, kNeedsNoUndo, "DEL <key>"},
  {"unlink",   1, kMany, kAllKeys,  Changes, del, kNeedsNoUndo},
  {"exists",   1, kMany, kAllKeys,  Reads,   exists, 0, "EXISTS <key>"},
  {"touch",    1, kMany, kAllKeys,  Reads,   exists},
  {"type",     1, 1,     kFirstKey, Reads,   type, 0, "TYPE <key>"},
  {"rename",   2, 2,     kTwoKeys,  Changes, rename_key<false>},
  {"renamenx", 2, 2,     kTwoKeys,  Changes, rename_key<true>},
  {"copy",     2, kMany, kTwoKeys,  Adds,    copy_key, kSlow},
  {"move",     2, 2,     kFirstKey, Changes, move_key},
  {"scan",     1, kMany, kNoKeys,   Reads,   scan, kSlow},
  {"keys",     1, 1,     kNoKeys,   Reads,   keys, kSlow, "KEYS <pattern>"},
  {"dbsize",   0, 0,     kNoKeys,   Reads,   dbsize, 0, "DBSIZE"},
  {"flushdb",  0, kMany, kNoKeys,   Changes, flush<false>, kNeedsNoUndo},
  {"flushall", 0, kMany, kNoKeys,   Changes, flush<true>, kNeedsNoUndo},
  {"select",   1, 1,     kNoKeys,   NoData,  select_db},
});
// clang-format on

}  // namespace

constinit const CommandRows kKeyRows = kRows;

bool is_flush_mode(Args words) {
  return words.empty() || (words.size() == 1 && (is_word(words[0], "sync") || is_word(words[0], "async")));
}

}  // namespace miftah::commands
