#include "store/journal/format.hpp"

#include <xxhash.h>

#include <cstddef>

#include "store/bytes.hpp"

namespace miftah {
namespace {

using Kind = Change::Kind;

// A change's first byte: | database 4 | timed 1 | kind 3 |
constexpr unsigned kKindMask = 7;
constexpr unsigned kTimed = 8;
constexpr unsigned kDbShift = 4;

// From Kind::Whole on, those three bits are all set, and a byte follows: | same key 1 | type 3 | kind - 7 4 |
constexpr unsigned kExtended = 7;
constexpr unsigned kTypeShift = 4;
constexpr unsigned kSameKey = 0x80;

// What follows the key and the deadline, in this order.
enum Fields : unsigned { kNumber = 1, kCount = 2, kField = 4, kBytes = 8 };

unsigned fields_of(Kind kind) {
  switch (kind) {
    case Kind::Set:
    case Kind::Whole:
    case Kind::Extend:
    case Kind::Fragment: return kBytes;
    case Kind::Zeros: return kNumber;
    case Kind::Patch:
    case Kind::Note:
    case Kind::Part: return kNumber | kBytes;
    case Kind::Put:
    case Kind::EraseFields: return kField | kBytes;
    case Kind::Remove: return kField;
    case Kind::Rename:
    case Kind::Insert:
    case Kind::Replace: return kNumber | kField;
    case Kind::Erase: return kNumber | kCount;
    default: return 0;
  }
}

bool take_fields(std::string_view& payload, Change& change) {
  const unsigned fields = fields_of(change.kind);
  return ((fields & kNumber) == 0 || take_varint(payload, change.number)) &&
         ((fields & kCount) == 0 || take_varint(payload, change.count)) &&
         ((fields & kField) == 0 || take_text(payload, change.field)) &&
         ((fields & kBytes) == 0 || take_text(payload, change.bytes));
}

std::uint64_t header_checksum_at(const PieceHeader& header, Position place) {
  return XXH3_64bits_withSeed(&header, offsetof(PieceHeader, header_checksum),
                              place.file << 24 ^ place.offset);
}

}  // namespace

void PieceHeader::seal(Position place, std::string_view payload) {
  size = static_cast<std::uint32_t>(payload.size());
  payload_checksum = XXH3_64bits(payload.data(), payload.size());
  header_checksum = header_checksum_at(*this, place);
}

bool PieceHeader::sound_at(Position place) const {
  return header_checksum == header_checksum_at(*this, place);
}

bool PieceHeader::describes(std::string_view payload) const {
  return size == payload.size() && payload_checksum == XXH3_64bits(payload.data(), payload.size());
}

char* encode(const Change& change, char* to, std::optional<std::string_view>& last_key) {
  const bool timed = change.deadline != kNever;
  const auto kind = static_cast<unsigned>(change.kind);
  *to++ = static_cast<char>(std::min(kind, kExtended) | (timed ? kTimed : 0) | change.db << kDbShift);
  const bool same_key = kind >= kExtended && last_key == change.key;
  if (kind >= kExtended) {
    *to++ = static_cast<char>((kind - kExtended) | static_cast<unsigned>(change.type) << kTypeShift |
                              (same_key ? kSameKey : 0));
  }
  if (!same_key) {
    to = put_text(to, change.key);
    last_key = {to - change.key.size(), change.key.size()};
  }
  if (timed) to = put(to, change.deadline);
  const unsigned fields = fields_of(change.kind);
  if ((fields & kNumber) != 0) to = put_varint(to, change.number);
  if ((fields & kCount) != 0) to = put_varint(to, change.count);
  if ((fields & kField) != 0) to = put_text(to, change.field);
  return (fields & kBytes) != 0 ? put_text(to, change.bytes) : to;
}

bool decode(std::string_view& payload, std::string_view last_key, Change& change) {
  if (payload.size() < 2) return false;
  const auto first = static_cast<std::uint8_t>(payload[0]);
  const bool extended = (first & kKindMask) == kExtended;
  const unsigned second = extended ? static_cast<std::uint8_t>(payload[1]) : 0;
  payload.remove_prefix(extended ? 2 : 1);
  std::construct_at(&change);  // in place: copying one that has just been filled in stalls the processor
  change.kind = static_cast<Kind>((first & kKindMask) + (second & 15));
  change.db = static_cast<Db>(first >> kDbShift);
  change.type = static_cast<Type>(second >> kTypeShift & 7);
  change.key = last_key;
  if (change.kind < Kind::Set || change.kind > Kind::Extend || change.type > Type::Stream) return false;
  if ((second & kSameKey) == 0 && !take_text(payload, change.key)) return false;
  if (change.key.size() > kMaxKeyBytes) return false;
  if ((first & kTimed) != 0) {
    if (payload.size() < sizeof(Millis)) return false;
    change.deadline = load<Millis>(payload.data());
    payload.remove_prefix(sizeof(Millis));
  }
  return take_fields(payload, change) && (extended || change.number + change.bytes.size() <= kMaxValueBytes);
}

}  // namespace miftah
