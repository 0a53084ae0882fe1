#include "protocol/collections/sampling.hpp"

#include "protocol/commands/glob.hpp"
#include "protocol/commands/search.hpp"

namespace miftah::commands {
namespace {

constexpr std::string_view kOutOfRange = "ERR value is out of range";
// Nothing else bounds the time of a sample with repeats.
constexpr std::size_t kMostRepeats = std::size_t{1} << 24;

struct Sample {
  std::size_t count = 0;
  bool repeats = false;
  bool with_values = false;
};

std::optional<Sample> read_sample(const Call& call, Type type) {
  const auto refuse = [&](std::string_view error) {
    call.reply.error(error);
    return std::nullopt;
  };
  const bool with_values = call.args.size() > 3;
  if (with_values && !has_values(type)) return refuse(kSyntaxError);
  const std::optional<std::int64_t> count = read_signed_count(call, 2);
  if (!count) return std::nullopt;
  if (with_values) {
    const std::string_view option = type == Type::Hash ? "withvalues" : "withscores";
    if (call.args.size() > 4 || !is_word(call.args[3], option)) return refuse(kSyntaxError);
    if (std::abs(*count) > std::numeric_limits<std::int64_t>::max() / 2) return refuse(kOutOfRange);
  }
  return Sample{static_cast<std::size_t>(std::abs(*count)), *count < 0, with_values};
}

void reply_with_sample(const Call& call, const Collection& collection, Sample sample) {
  const std::size_t size = collection.size();
  if (!sample.repeats || size == 0) sample.count = std::min(sample.count, size);
  if (sample.repeats && sample.count > kMostRepeats) return call.reply.error(kOutOfRange);

  Reply& reply = call.reply;
  reply.array(sample.with_values && !reply.is_resp3() ? 2 * sample.count : sample.count);
  const auto reply_with = [&](Element element) {
    if (sample.with_values && reply.is_resp3()) reply.array(2);
    reply.text(element.field);
    if (!sample.with_values) return;
    collection.type() == Type::Hash ? reply.text(element.value) : reply.number(element.score());
  };
  if (!sample.repeats) return for_each_sampled(call, collection, sample.count, reply_with);
  Dice dice(call);
  for (std::size_t i = 0; i < sample.count; ++i) reply_with(collection.at(dice.below(size)));
}

}  // namespace

void scan_elements(const Call& call, Type type) {
  std::optional<Cursor> cursor = read_cursor(call, 2);
  if (!cursor) return;
  const std::optional<Collection> collection = open(call, call.key, type);
  if (!collection) return;
  const Output::Mark start = call.reply.output().mark();
  if (!collection->exists()) return call.reply.scan_page_at(start, 0, 0);
  const std::optional<Search> search = read_search(call, type);
  if (!search) return;

  const bool with_values = search->with_values && has_values(type);
  std::size_t looked = 0;
  std::size_t matched = 0;
  do {
    cursor = collection->scan(*cursor, [&](Element element) {
      ++looked;
      if (search->pattern != "*" && !glob_matches(search->pattern, element.field)) return;
      ++matched;
      call.reply.text(element.field);
      if (with_values) call.reply.text(type == Type::Hash ? element.value : Decimal(element.score()).view());
    });
  } while (*cursor != 0 && looked < search->effort);
  call.reply.scan_page_at(start, *cursor, with_values ? 2 * matched : matched);
}

void random_elements(const Call& call, Type type) {
  const bool counted = call.args.size() > 2;
  const std::optional<Sample> sample = counted ? read_sample(call, type) : Sample();
  if (!sample) return;
  const std::optional<Collection> collection = open(call, call.key, type);
  if (!collection) return;
  if (counted) return reply_with_sample(call, *collection, *sample);
  if (!collection->exists()) return call.reply.null();
  call.reply.text(collection->at(Dice(call).below(collection->size())).field);
}

}  // namespace miftah::commands
