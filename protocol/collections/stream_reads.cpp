// The commands that read streams.

#include "protocol/collections/stream_reads.hpp"

#include <fmt/format.h>

#include <vector>

#include "protocol/commands/commands.hpp"
#include "protocol/commands/numbers.hpp"
#include "protocol/messaging/messaging.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

using Side = Collection::Side;

void xlen(const Call& call) {
  const std::optional<Stream> stream = open_stream(call, call.key);
  if (stream) call.reply.integer(static_cast<std::int64_t>(stream->size()));
}

// The first or last id that a range includes. Replies with an error if there is none.
std::optional<StreamId> read_bound(const Call& call, std::string_view word, bool is_start) {
  if (word == "-" || word == "+") return word == "-" ? StreamId() : StreamId::highest();
  const bool excludes = word.starts_with('(');
  std::optional<StreamId> id = StreamId::parse(word.substr(excludes ? 1 : 0), is_start ? 0 : StreamId::kMax);
  if (!id) call.reply.error(kInvalidStreamId);
  if (!id || !excludes) return id;
  id = is_start ? id->next() : id->previous();
  if (!id) call.reply.error(fmt::format("ERR invalid {} ID for the interval", is_start ? "start" : "end"));
  return id;
}

template <bool kBackwards>
void xrange(const Call& call) {
  const std::optional<StreamId> start = read_bound(call, call.args[kBackwards ? 3 : 2], true);
  if (!start) return;
  const std::optional<StreamId> end = read_bound(call, call.args[kBackwards ? 2 : 3], false);
  if (!end) return;
  std::size_t count = SIZE_MAX;
  for (std::size_t i = 4; i < call.args.size(); i += 2) {
    if (!is_word(call.args[i], "count") || i + 1 == call.args.size()) return call.reply.error(kSyntaxError);
    const std::optional<std::int64_t> given = call.integer(i + 1);
    if (!given) return;
    count = std::max<std::int64_t>(*given, 0);
  }
  const std::optional<Stream> stream = open_stream(call, call.key);
  if (!stream) return;
  if (count == 0 && stream->exists()) return call.reply.null_array();
  const std::size_t first = stream->position_of(*start, Side::Before);
  const std::size_t past = std::max(first, stream->position_of(*end, Side::After));
  count = std::min(count, past - first);
  stream->write(call.reply, {kBackwards ? past - count : first, count}, kBackwards);
}

struct ReadOptions {
  // Returns an error, or nothing.
  std::string read(const Call& call) {
    for (std::size_t i = 1; i < call.args.size(); i += 2) {
      const std::string_view word = call.args[i];
      const Args rest = call.args.subspan(i + 1);
      if (is_word(word, "noack") || (is_word(word, "group") && rest.size() >= 2)) {
        return fmt::format("ERR The {} option is only supported by XREADGROUP. You called XREAD instead.",
                           is_word(word, "group") ? "GROUP" : "NOACK");
      }
      if (rest.empty()) break;
      if (is_word(word, "streams")) {
        keys = rest.first(rest.size() / 2);
        ids = rest.subspan(keys.size());
        if (keys.size() == ids.size()) return {};
        return "ERR Unbalanced 'xread' list of streams: for each stream key an ID or '$' must be specified.";
      }
      const std::string_view error = read_option(word, rest[0], call.store().now());
      if (!error.empty()) return std::string(error);
    }
    return std::string(kSyntaxError);
  }

  std::string_view read_option(std::string_view name, std::string_view value, Millis now) {
    if (is_word(name, "count")) {
      const std::optional<std::int64_t> number = parse_integer(value);
      if (!number) return kNotAnInteger;
      count = *number > 0 ? *number : SIZE_MAX;
      return {};
    }
    if (!is_word(name, "block")) return kSyntaxError;
    const auto given = parse_timeout(value, TimeoutIn::Milliseconds, now);
    if (!given) return given.error();
    timeout = *given;
    return {};
  }

  std::size_t count = SIZE_MAX;
  std::optional<Millis> timeout;  // 0 waits for ever
  Args keys;
  Args ids;
};

// `$` stands after the last id, and `+` just before it.
std::optional<StreamId> id_to_follow(std::string_view word, const Stream& stream) {
  if (word == "+" && stream.size() > 0) return stream.last_id().previous().value_or(StreamId());
  return word == "$" || word == "+" ? stream.last_id() : StreamId::parse(word);
}

void xread(const Call& call) {
  ReadOptions options;
  if (const std::string error = options.read(call); !error.empty()) return call.reply.error(error);
  Scratch<kKiB> scratch(call.store().memory());
  std::pmr::vector<StreamRead> reads(&scratch);
  reads.reserve(options.keys.size());
  const std::string_view memo = Blocking::memo_of(call.client);  // what the ids meant when the wait began
  for (std::size_t i = 0; i < options.keys.size(); ++i) {
    const std::optional<Stream> stream =
        open_stream(call, i == 0 ? call.key : Key(call.db(), options.keys[i]));
    if (!stream) return;
    if (options.ids[i] == ">") {
      return call.reply.error(
          "ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> "
          "option.");
    }
    const std::optional<StreamId> after =
        memo.empty() ? id_to_follow(options.ids[i], *stream) : load<StreamId>(&memo[i * sizeof(StreamId)]);
    if (!after) return call.reply.error(kInvalidStreamId);
    reads.push_back({*stream, *after});
  }
  if (serve_reads(call.reply, reads, options.count)) return;
  if (!options.timeout) return call.reply.null_array();
  std::pmr::string ids(reads.size() * sizeof(StreamId), 0, &scratch);
  for (std::size_t i = 0; i < reads.size(); ++i) put(&ids[i * sizeof(StreamId)], reads[i].after);
  call.service.messaging().blocking.block(call, {options.keys, Type::Stream, *options.timeout, ids});
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"xlen",      1, 1,     kFirstKey,   Reads, xlen},
  {"xrange",    3, kMany, kFirstKey,   Reads, xrange<false>, kSlow},
  {"xrevrange", 3, kMany, kFirstKey,   Reads, xrange<true>, kSlow},
  {"xread",     3, kMany, kStreamKeys, Reads, xread, kSlow},
});
// clang-format on

}  // namespace

bool serve_reads(Reply& reply, std::span<const StreamRead> reads, std::size_t count) {
  const auto has_news = [](const StreamRead& read) {
    const std::size_t size = read.stream.size();
    return size > 0 && read.stream.id_at(size - 1) > read.after;
  };
  const std::size_t served = std::count_if(reads.begin(), reads.end(), has_news);
  if (served == 0) return false;
  reply.is_resp3() ? reply.map(served) : reply.array(served);
  for (const StreamRead& read : reads) {
    if (!has_news(read)) continue;
    if (!reply.is_resp3()) reply.array(2);
    reply.text(read.stream.key().bytes);
    const std::size_t first = read.stream.position_of(read.after, Side::After);
    read.stream.write(reply, {first, std::min(count, read.stream.size() - first)});
  }
  return true;
}

constinit const CommandRows kStreamReadRows = kRows;

}  // namespace miftah::commands
