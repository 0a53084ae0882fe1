#pragma once

#include <cstdint>
#include <string_view>

#include "store/record.hpp"

namespace miftah {

// Short facts about the store as a whole, which the journal keeps with the keys. The numbers are part of the
// format.
enum class Note : std::uint8_t {
  ClockOffset,  // the store's time less the wall clock's, in milliseconds
  History,      // of the stream that replicas follow
  Offset,       // in that stream, with kInexact after it if the keys are further on
  Followed,     // the primary that a replica last had a link to
  Slots,        // that a shard holds
};
constexpr std::size_t kNotes = 5;
constexpr const char* kInexact = "+";

// The outcome of a write, as the journal keeps it. The numbers are part of the format.
struct Change {
  enum class Kind : std::uint8_t {
    Set = 1,       // the key holds `bytes` until `deadline`
    Zeros = 2,     // the key holds `number` zero bytes until `deadline`
    Patch = 3,     // the key has `bytes` at offset `number`
    Deadline = 4,  // the key lives until `deadline`
    Gone = 5,      // the key is absent
    Flush = 6,     // the database is empty
    // Collections
    Whole = 7,         // the key holds the small collection `bytes` until `deadline`
    Open = 8,          // a copy of the key's large collection begins; it lives until `deadline`
    Fragment = 9,      // the copy has the run `bytes` too
    Close = 10,        // the copy is complete
    Rename = 11,       // the key holds what the key `field` of database `number` did
    Put = 12,          // `field` has the value `bytes`
    Remove = 13,       // `field` is absent
    Insert = 14,       // the list has `field` as a new element at rank `number`
    Replace = 15,      // the list has `field` in place of the element at rank `number`
    Erase = 16,        // `count` elements have left the list, from rank `number` on
    EraseFields = 17,  // the fields from `field` to `bytes` are absent
    Part = 18,         // `bytes` is part of the next change's field, or if `number` is 1, of its bytes
    Note = 19,         // the note with this `number` is `bytes`
    Extend = 20,       // the collection has the run `bytes` too
  };

  // Why a key is gone. The journal does not keep it.
  enum class Cause : std::uint8_t { Command, Deadline, Eviction };

  bool only_removes() const {
    return kind == Kind::Gone || kind == Kind::Remove || kind == Kind::Erase || kind == Kind::EraseFields;
  }

  static Change set(Db db, std::string_view key, std::string_view value, Millis deadline,
                    bool creates = false) {
    return {
        .kind = Kind::Set, .db = db, .creates = creates, .key = key, .bytes = value, .deadline = deadline};
  }

  // What the record holds, unless that is a tree.
  static Change of(Db db, Record record) {
    Change change = set(db, record.key(), record.value(), record.deadline());
    change.type = record.type();
    if (!record.is_string()) change.kind = Kind::Whole;
    return change;
  }

  Kind kind;
  Db db = 0;
  Type type = Type::String;
  Cause cause = Cause::Command;
  bool creates = false;  // the key was absent; the journal does not keep this either
  std::string_view key;
  std::string_view bytes;
  std::size_t number = 0;
  Millis deadline = kNever;
  std::string_view field;
  std::size_t count = 0;
};

}  // namespace miftah
