#pragma once

// What the commands of all five types share.

#include "protocol/call.hpp"
#include "protocol/text.hpp"
#include "store/collections/collection.hpp"

namespace miftah::commands {

constexpr std::string_view kNegativeCount = "ERR value is out of range, must be positive";

// Replies with an error if the key holds another type. A key that is only read counts as a hit or a miss.
inline std::optional<Collection> open(const Call& call, const Key& key, Type type, bool is_source = false) {
  const Record record = call.spec.writes() && !is_source ? call.store().find(key) : call.read(key);
  if (call.is_wrong_type(record, type)) return std::nullopt;
  return std::optional<Collection>(std::in_place, call.store(), key, type, record);
}

// A row's handler, for one that starts by opening its first key.
template <Type kType, void (*kHandler)(const Call&, Collection&)>
void with(const Call& call) {
  if (std::optional<Collection> collection = open(call, call.key, kType)) kHandler(call, *collection);
}

// Replies with this error if the word is no integer, or is below `least`.
inline std::optional<std::size_t> read_count(const Call& call, std::size_t index, std::int64_t least,
                                             std::string_view error) {
  const std::optional<std::int64_t> count = parse_integer(call.args[index]);
  if (count && *count >= least) return *count;
  call.reply.error(error);
  return std::nullopt;
}

// For a number whose sign gives a direction. Replies with an error unless it can be negated.
inline std::optional<std::int64_t> read_signed_count(const Call& call, std::size_t index) {
  const std::optional<std::int64_t> count = call.integer(index);
  if (count != std::numeric_limits<std::int64_t>::min()) return count;
  call.reply.error(
      "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807");
  return std::nullopt;
}

inline void reply_with_size(const Call& call, Collection& collection) {
  call.reply.integer(static_cast<std::int64_t>(collection.size()));
}

// HEXISTS and SISMEMBER.
inline void reply_with_presence(const Call& call, Collection& collection) {
  call.reply.integer(collection.find(call.args[2]) ? 1 : 0);
}

// HDEL, SREM and ZREM.
inline void remove_fields(const Call& call, Collection& collection) {
  std::int64_t removed = 0;
  for (const std::string_view field : call.args.subspan(2)) removed += collection.remove(field) ? 1 : 0;
  call.reply.integer(removed);
}

// Ranks from `first` on.
struct Range {
  // From `start` to `stop`, both included, where negative ones count from the end.
  static Range between(std::int64_t start, std::int64_t stop, std::size_t size) {
    const auto length = static_cast<std::int64_t>(size);
    start = start < 0 ? std::max<std::int64_t>(start + length, 0) : start;
    stop = stop < 0 ? stop + length : std::min(stop, length - 1);
    if (start > stop) return {};
    return {static_cast<std::size_t>(start), static_cast<std::size_t>(stop - start + 1)};
  }

  std::size_t first = 0;
  std::size_t count = 0;
};

// Copies of elements, which outlast changes to the store.
class Gathered {
 public:
  explicit Gathered(Memory& memory) : bytes_(memory) {}

  void add(Element element) {
    bytes_.reserve(packed_size(element, true));
    bytes_.extend_to(pack(bytes_.end(), element, true));
    ++size_;
  }
  std::size_t size() const { return size_; }
  template <typename Visit>
  void for_each(Visit visit) const {
    for (const char* at = bytes_.view().data(); at != bytes_.end();) visit(unpack(at, true));
  }

 private:
  Buffer bytes_;
  std::size_t size_ = 0;
};

// Makes the key hold just these elements, whatever it held, and replies with their count.
inline void store_result(const Call& call, const Key& key, Type type, const Gathered& elements) {
  call.store().erase(key);
  Collection result(call.store(), key, type, Record());
  elements.for_each([&](Element element) { result.put(element); });
  reply_with_size(call, result);
}

}  // namespace miftah::commands
