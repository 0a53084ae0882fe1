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

bool has_number(Kind kind) {
  return kind == Kind::Zeros || kind == Kind::Patch;
}

bool has_bytes(Kind kind) {
  return kind == Kind::Set || kind == Kind::Patch;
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

char* encode(const Change& change, char* to) {
  const bool timed = change.deadline != kNever;
  *to++ =
      static_cast<char>(static_cast<unsigned>(change.kind) | (timed ? kTimed : 0) | change.db << kDbShift);
  to = put_bytes(put_varint(to, change.key.size()), change.key);
  if (timed) to = put(to, change.deadline);
  if (has_number(change.kind)) to = put_varint(to, change.number);
  if (has_bytes(change.kind)) to = put_bytes(put_varint(to, change.bytes.size()), change.bytes);
  return to;
}

std::optional<Change> decode(std::string_view& payload) {
  if (payload.empty()) return std::nullopt;
  const auto first = static_cast<std::uint8_t>(payload.front());
  payload.remove_prefix(1);
  Change change{.kind = static_cast<Kind>(first & kKindMask), .db = static_cast<Db>(first >> kDbShift)};
  if (change.kind < Kind::Set || change.kind > Kind::Flush) return std::nullopt;
  if (!take_text(payload, change.key) || change.key.size() > kMaxKeyBytes) return std::nullopt;
  if ((first & kTimed) != 0) {
    if (payload.size() < sizeof(Millis)) return std::nullopt;
    change.deadline = load<Millis>(payload.data());
    payload.remove_prefix(sizeof(Millis));
  }
  if (has_number(change.kind) && !take_varint(payload, change.number)) return std::nullopt;
  if (has_bytes(change.kind) && !take_text(payload, change.bytes)) return std::nullopt;
  if (change.number + change.bytes.size() > kMaxValueBytes) return std::nullopt;
  return change;
}

}  // namespace miftah
