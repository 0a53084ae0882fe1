#include "protocol/collections/stream.hpp"

#include <charconv>

namespace miftah::commands {
namespace {

constexpr unsigned kOneByteNumbers = 248;
// The head is journalled whole whenever the floor moves, so it is kept short.
constexpr std::size_t kMaxSharedNameBytes = kKiB;
constexpr std::size_t kMaxEntryBytes = 128 * kMiB;
constexpr std::size_t kMaxDigits = 20;

class PackedId {
 public:
  explicit PackedId(StreamId id) {
    add(id.ms);
    add(id.sequence);
  }
  std::string_view view() const { return {bytes_.data(), size_}; }

 private:
  void add(std::uint64_t number) {
    std::size_t size = number < kOneByteNumbers ? 0 : (std::bit_width(number) + 7) / 8;
    bytes_[size_++] = static_cast<char>(size == 0 ? number : kOneByteNumbers - 1 + size);
    for (; size > 0; --size) bytes_[size_++] = static_cast<char>(number >> 8 * (size - 1));
  }

  std::array<char, 2 + sizeof(StreamId)> bytes_;
  std::size_t size_ = 0;
};

std::uint64_t take_number(std::string_view& from) {
  if (from.empty()) return 0;
  const auto first = static_cast<std::uint8_t>(from.front());
  from.remove_prefix(1);
  if (first < kOneByteNumbers) return first;
  const std::string_view bytes = from.substr(0, first - (kOneByteNumbers - 1));
  from.remove_prefix(bytes.size());
  std::uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<std::uint8_t>(byte);
  return number;
}

StreamId unpack_id(std::string_view field) {
  const std::uint64_t ms = take_number(field);
  return {ms, take_number(field)};
}

std::optional<std::uint64_t> parse_number(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n\v\f\r"), text.size()));
  if (text.starts_with('+')) text.remove_prefix(1);
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

std::string_view next_text(std::string_view& from) {
  std::string_view text;
  return take_text(from, text) ? text : std::string_view();
}

std::size_t count_texts(std::string_view texts) {
  std::size_t count = 0;
  for (std::string_view text; take_text(texts, text);) ++count;
  return count;
}

bool has_names(Args pairs, std::string_view names) {
  std::string_view name;
  for (std::size_t i = 0; i < pairs.size(); i += 2) {
    if (!take_text(names, name) || name != pairs[i]) return false;
  }
  return names.empty();
}

// These two take every `step`th word.

std::size_t size_of_texts(Args words, std::size_t step) {
  std::size_t size = 0;
  for (std::size_t i = 0; i < words.size(); i += step) size += varint_size(words[i].size()) + words[i].size();
  return size;
}

void put_texts(char* to, Args words, std::size_t step) {
  for (std::size_t i = 0; i < words.size(); i += step) to = put_text(to, words[i]);
}

// Puts the head, or appends an entry, with a value that fill() writes.
template <typename Fill>
void put_filled(Collection& elements, std::string_view field, std::size_t size, Memory& memory, Fill fill) {
  Scratch<4 * kKiB> scratch(memory);
  char* const value = static_cast<char*>(scratch.allocate(size, 1));
  fill(value);
  field.empty() ? void(elements.put({field, {value, size}})) : elements.append({field, {value, size}});
}

}  // namespace

std::optional<StreamId> StreamId::parse(std::string_view text, std::uint64_t missing_sequence) {
  constexpr std::size_t kLongest = 127;
  if (text.size() > kLongest) return std::nullopt;
  const std::size_t dash = text.find('-');
  const auto ms = parse_number(text.substr(0, dash));
  const auto sequence =
      dash == std::string_view::npos ? missing_sequence : parse_number(text.substr(dash + 1));
  if (!ms || !sequence) return std::nullopt;
  return StreamId{*ms, *sequence};
}

std::optional<StreamId> StreamId::next() const {
  if (*this == highest()) return std::nullopt;
  return StreamId{sequence == kMax ? ms + 1 : ms, sequence + 1};
}

std::optional<StreamId> StreamId::previous() const {
  if (*this == StreamId()) return std::nullopt;
  return StreamId{sequence == 0 ? ms - 1 : ms, sequence - 1};
}

void StreamId::write(Reply& reply) const {
  std::array<char, 2 * kMaxDigits + 1> text;
  char* const middle = put(std::to_chars(text.data(), text.data() + kMaxDigits, ms).ptr, '-');
  reply.text({text.data(), std::to_chars(middle, middle + kMaxDigits, sequence).ptr});
}

bool Stream::fits_entry(Args pairs) {
  return varint_size(pairs.size() / 2) + size_of_texts(pairs, 1) <= kMaxEntryBytes;
}

Stream::Stream(const Collection& elements)
    : elements_(elements), head_count_(elements.size() > 0 && elements.at(0).field.empty() ? 1 : 0) {}

StreamId Stream::last_id() const {
  const std::string_view bytes = head();
  const StreamId floor = bytes.size() < sizeof(StreamId) ? StreamId() : load<StreamId>(bytes.data());
  const std::size_t entries = size();
  return entries == 0 ? floor : std::max(floor, id_at(entries - 1));
}

StreamId Stream::id_at(std::size_t position) const {
  return unpack_id(elements_.at(head_count_ + position).field);
}

std::size_t Stream::position_of(StreamId id, Collection::Side side) const {
  return exists() ? elements_.rank_of(PackedId(id).view(), side) - head_count_ : 0;
}

void Stream::write(Reply& reply, Range positions, bool backwards) const {
  reply.array(positions.count);
  const std::string_view shared = shared_names();
  const std::size_t shared_count = count_texts(shared);
  const auto write_entry = [&](Element entry) {
    std::string_view texts = entry.value;
    std::size_t pairs = 0;
    take_varint(texts, pairs);
    std::string_view unread_shared = shared;
    std::string_view& names = pairs == 0 ? unread_shared : texts;
    pairs = pairs == 0 ? shared_count : std::min(pairs, texts.size() / 2);
    reply.array(2);
    unpack_id(entry.field).write(reply);
    reply.array(2 * pairs);
    for (; pairs > 0; --pairs) {
      reply.text(next_text(names));
      reply.text(next_text(texts));
    }
  };
  const std::size_t first = head_count_ + positions.first;
  if (!backwards) return elements_.for_each(first, positions.count, write_entry);
  elements_.for_each_backwards(first + positions.count - 1, positions.count, write_entry);
}

void Stream::create(Args pairs, Memory& memory) {
  if (size_of_texts(pairs, 2) > kMaxSharedNameBytes) pairs = {};
  put_filled(elements_, "", sizeof(StreamId) + size_of_texts(pairs, 2), memory,
             [&](char* to) { put_texts(put(to, StreamId()), pairs, 2); });
  head_count_ = 1;
}

void Stream::append(StreamId id, Args pairs, Memory& memory) {
  const bool shares = has_names(pairs, shared_names());
  const std::size_t own_pairs = shares ? 0 : pairs.size() / 2;
  const Args words = shares ? pairs.subspan(1) : pairs;
  const std::size_t step = shares ? 2 : 1;
  put_filled(elements_, PackedId(id).view(), varint_size(own_pairs) + size_of_texts(words, step), memory,
             [&](char* to) { put_texts(put_varint(to, own_pairs), words, step); });
}

void Stream::set_floor(StreamId id, Memory& memory) {
  const std::string_view names = shared_names();
  put_filled(elements_, "", sizeof id + names.size(), memory,
             [&](char* to) { put_bytes(put(to, id), names); });
  head_count_ = 1;
}

bool Stream::remove(StreamId id) {
  return elements_.remove(PackedId(id).view());
}

void Stream::remove_oldest(std::size_t count) {
  if (count > 0) elements_.erase(head_count_, count);
}

std::string_view Stream::shared_names() const {
  const std::string_view bytes = head();
  return bytes.substr(std::min(bytes.size(), sizeof(StreamId)));
}

}  // namespace miftah::commands
