// The commands that change streams.

#include "protocol/collections/stream_reads.hpp"
#include "protocol/commands/commands.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

// With `~`, entries go this many at a time.
constexpr std::size_t kTrimBatch = 100;
constexpr std::size_t kDefaultTrimLimit = 100 * kTrimBatch;

// The words of XADD up to its id, or all those of XTRIM. What reads them returns an error, or nothing.
struct Options {
  std::string_view read(Args args, bool adds) {
    for (; next < args.size() && !has_id; ++next) {
      const std::string_view word = args[next];
      const bool has_value = next + 1 < args.size();
      std::string_view error;
      if (has_value && (is_word(word, "maxlen") || is_word(word, "minid"))) {
        error = read_threshold(args);
      } else if (has_value && is_word(word, "limit")) {
        error = read_count(args[++next], limit, "ERR The LIMIT argument must be >= 0.");
      } else if (adds && is_word(word, "nomkstream")) {
        creates = false;
      } else {
        error = adds ? read_id(word) : kSyntaxError;
      }
      if (!error.empty()) return error;
    }
    if (limit.value_or(0) > 0 && !trims()) {
      return "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy";
    }
    if (!adds && !trims()) return "ERR syntax error, XTRIM must be called with a trimming strategy";
    return limit && !roughly ? "ERR syntax error, LIMIT cannot be used without the special ~ option" : "";
  }

  std::string_view read_threshold(Args args) {
    if (trims()) return "ERR syntax error, MAXLEN and MINID options at the same time are not compatible";
    const bool by_length = is_word(args[next++], "maxlen");
    if (next + 1 < args.size() && (args[next] == "~" || args[next] == "=")) roughly = args[next++] == "~";
    if (by_length) return read_count(args[next], max_length, "ERR The MAXLEN argument must be >= 0.");
    min_id = StreamId::parse(args[next]);
    return min_id ? "" : kInvalidStreamId;
  }

  static std::string_view read_count(std::string_view word, std::optional<std::size_t>& count,
                                     std::string_view if_negative) {
    const std::optional<std::int64_t> number = parse_integer(word);
    if (!number) return kNotAnInteger;
    count = *number;
    return *number < 0 ? if_negative : "";
  }

  std::string_view read_id(std::string_view word) {
    has_id = true;
    if (word == "*") return {};
    picks_sequence = word.ends_with("-*") && word.find('-') == word.size() - 2;
    id = StreamId::parse(word.substr(0, word.size() - (picks_sequence ? 2 : 0)));
    return id ? "" : kInvalidStreamId;
  }

  bool trims() const { return max_length || min_id; }

  // Null if the id that was asked for is not above the last.
  std::optional<StreamId> id_after(StreamId last, Millis now) const {
    if (!id) return now > last.ms ? StreamId{now, 0} : last.next();
    const StreamId chosen = picks_sequence && id->ms == last.ms ? StreamId{last.ms, last.sequence + 1} : *id;
    return chosen > last ? std::optional(chosen) : std::nullopt;
  }

  // How many of the oldest entries are to go, counting one that is about to be added.
  std::size_t excess(const Stream& stream, std::optional<StreamId> added = {}) const {
    const std::size_t size = stream.size() + (added ? 1 : 0);
    std::size_t count = size - std::min(size, max_length.value_or(size));
    if (min_id)
      count = added && *added < *min_id ? size : stream.position_of(*min_id, Collection::Side::Before);
    if (!roughly) return count;
    if (limit != 0) count = std::min(count, limit.value_or(kDefaultTrimLimit));
    return count == size ? count : count - count % kTrimBatch;
  }

  std::size_t next = 2;  // the first word that is still unread
  std::optional<std::size_t> max_length;
  std::optional<StreamId> min_id;
  std::optional<std::size_t> limit;
  bool roughly = false;
  bool creates = true;
  bool has_id = false;
  std::optional<StreamId> id;  // null for `*`
  bool picks_sequence = false;
};

void xadd(const Call& call) {
  Options options;
  if (const auto error = options.read(call.args, true); !error.empty()) return call.reply.error(error);
  const Args pairs = call.args.subspan(options.next);
  if (pairs.empty() || pairs.size() % 2 != 0) return call.wrong_arity();
  if (options.id == StreamId() && !options.picks_sequence) {
    return call.reply.error("ERR The ID specified in XADD must be greater than 0-0");
  }
  if (!Stream::fits_entry(pairs)) return call.reply.error("ERR Elements are too large to be stored");
  std::optional<Stream> stream = open_stream(call, call.key);
  if (!stream) return;
  if (!stream->exists() && !options.creates) return call.reply.null();
  const StreamId last = stream->last_id();
  if (last == StreamId::highest()) {
    return call.reply.error("ERR The stream has exhausted the last possible ID, unable to add more items");
  }
  const std::optional<StreamId> id = options.id_after(last, call.store().now() - call.service.clock.offset());
  if (!id) {
    return call.reply.error(
        "ERR The ID specified in XADD is equal or smaller than the target stream top item");
  }

  Memory& memory = call.store().memory();
  if (!stream->exists()) {
    call.attempt.make_undoable(call);
    stream->create(pairs, memory);
  }
  const std::size_t size = stream->size();
  const std::size_t excess = options.excess(*stream, id);
  excess > size ? stream->set_floor(*id, memory) : stream->append(*id, pairs, memory);
  stream->remove_oldest(std::min(excess, size));
  id->write(call.reply);
}

void xtrim(const Call& call) {
  Options options;
  if (const auto error = options.read(call.args, false); !error.empty()) return call.reply.error(error);
  std::optional<Stream> stream = open_stream(call, call.key);
  if (!stream) return;
  const std::size_t excess = options.excess(*stream);
  if (excess > 0 && excess == stream->size()) stream->set_floor(stream->last_id(), call.store().memory());
  stream->remove_oldest(excess);
  call.reply.integer(static_cast<std::int64_t>(excess));
}

void xdel(const Call& call) {
  std::optional<Stream> stream = open_stream(call, call.key);
  if (!stream) return;
  if (!stream->exists()) return call.reply.integer(0);
  const Args words = call.args.subspan(2);
  const StreamId last = stream->last_id();
  bool names_last = false;
  for (const std::string_view word : words) {
    const std::optional<StreamId> id = StreamId::parse(word);
    if (!id) return call.reply.error(kInvalidStreamId);
    names_last |= *id == last;
  }
  if (names_last && stream->size() > 0 && stream->id_at(stream->size() - 1) == last) {
    stream->set_floor(last, call.store().memory());
  }
  call.reply.integer(std::count_if(words.begin(), words.end(), [&](std::string_view word) {
    return stream->remove(StreamId::parse(word).value_or(StreamId()));
  }));
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"xadd",  4, kMany, kFirstKey, Adds,    xadd, kNeedsNoUndo},
  {"xtrim", 3, kMany, kFirstKey, Changes, xtrim, kNeedsNoUndo | kSlow},
  {"xdel",  2, kMany, kFirstKey, Changes, xdel, kNeedsNoUndo},
});
// clang-format on

}  // namespace

constinit const CommandRows kStreamWriteRows = kRows;

}  // namespace miftah::commands
