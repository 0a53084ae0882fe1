#pragma once

#include "store/bytes.hpp"
#include "store/memory/blob.hpp"

namespace miftah {

struct Tree;

// What a record's value is: the bytes of a string or of a small collection, or where a large one's Tree lies.
struct Form {
  unsigned bits() const { return is_tree ? kTree : static_cast<unsigned>(type); }

  static constexpr unsigned kTree = 7;
  Type type = Type::String;
  bool is_tree = false;
};

// A view of one key, its value and its deadline in one block. Widths are in bytes:
//
//   short:  | key size 1 | value size, form and "timed" bit 2 | key | value | deadline 8, if timed |
//   long:   | 0xFF | key size 2 | value size and form 4 | deadline 8 | key | value |
//
// In place of a string of kBlobBytes or more, a long record holds where that lies: | run 8 | offset 4 |
// The value of a large collection is: | tree 8 | type 1 |
class Record {
 public:
  static constexpr std::size_t kTreeLink = 9;

  explicit Record(char* bytes = nullptr) : bytes_(bytes) {}

  static bool needs_long_form(std::size_t key_size, std::size_t value_size) {
    return key_size >= kBuriedMark || value_size >= 4 * kKiB;
  }
  static std::size_t size_for(std::size_t key_size, std::size_t value_size, Millis deadline) {
    if (!needs_long_form(key_size, value_size)) {
      return kShortHeader + key_size + value_size + (deadline == kNever ? 0 : sizeof deadline);
    }
    return kLongHeader + key_size + (value_size < kBlobBytes ? value_size : kBlobLink);
  }

  explicit operator bool() const { return bytes_ != nullptr; }
  bool is_long() const { return load<std::uint8_t>(bytes_) == kLongMark; }
  bool has_blob() const { return is_long() && long_size() >= kBlobBytes; }

  std::string_view key() const {
    if (is_long()) return {bytes_ + kLongHeader, load<std::uint16_t>(bytes_ + 1)};
    return {bytes_ + kShortHeader, load<std::uint8_t>(bytes_)};
  }
  std::string_view value() const {
    if (!is_long()) return {body(), short_field() & ((1U << kShortFormShift) - 1)};
    return {has_blob() ? run().bytes + blob_offset() : body(), long_size()};
  }
  Millis deadline() const {
    if (is_long()) return load<Millis>(bytes_ + 7);
    return (short_field() & kTimed) != 0 ? load<Millis>(value().end()) : kNever;
  }
  bool is_string() const { return form_bits() == 0; }
  bool has_tree() const { return form_bits() == Form::kTree; }
  Type type() const {
    return has_tree() ? load<Type>(body() + sizeof(void*)) : static_cast<Type>(form_bits());
  }
  Form form() const { return {type(), has_tree()}; }
  Tree& tree() const { return *static_cast<Tree*>(load<void*>(body())); }
  // These two only if has_blob().
  Pages::Run& run() const { return *static_cast<Pages::Run*>(load<void*>(body())); }
  Slice share() const { return {Blob(run()), blob_offset(), long_size()}; }

  // Writes all but the key's and the value's bytes, which stay in place while it stays short or long.
  void shape(std::size_t key_size, std::size_t value_size, Millis deadline, Form form) {
    if (needs_long_form(key_size, value_size)) {
      char* at = put(put(bytes_, kLongMark), static_cast<std::uint16_t>(key_size));
      put(put(at, static_cast<std::uint32_t>(value_size | form.bits() << kLongFormShift)), deadline);
      return;
    }
    const auto field = static_cast<std::uint16_t>(value_size | form.bits() << kShortFormShift |
                                                  (deadline == kNever ? 0 : kTimed));
    char* at = put(put(bytes_, static_cast<std::uint8_t>(key_size)), field);
    if (deadline != kNever) put(at + key_size + value_size, deadline);
  }
  void point_to(const Slice& value) const {
    put(put<void*>(body(), &value.blob.run()), static_cast<std::uint32_t>(value.offset));
  }
  char* key_bytes() const { return bytes_ + (is_long() ? kLongHeader : kShortHeader); }
  char* body() const { return key_bytes() + key().size(); }

  // Marks a record that is dead, but whose slot is not freed yet.
  void bury() { put(bytes_, kBuriedMark); }
  bool is_buried() const { return load<std::uint8_t>(bytes_) == kBuriedMark; }

 private:
  static constexpr std::uint8_t kLongMark = 0xFF;
  static constexpr std::uint8_t kBuriedMark = 0xFE;
  static constexpr std::uint32_t kTimed = 0x8000;
  static constexpr unsigned kShortFormShift = 12;
  static constexpr unsigned kLongFormShift = 28;
  static constexpr std::size_t kShortHeader = 3;
  static constexpr std::size_t kLongHeader = 15;
  static constexpr std::size_t kBlobLink = 12;

  std::uint32_t short_field() const { return load<std::uint16_t>(bytes_ + 1); }
  std::uint32_t long_field() const { return load<std::uint32_t>(bytes_ + 3); }
  std::uint32_t long_size() const { return long_field() & ((1U << kLongFormShift) - 1); }
  unsigned form_bits() const {
    return (is_long() ? long_field() >> kLongFormShift : short_field() >> kShortFormShift) & 7;
  }
  std::uint32_t blob_offset() const { return load<std::uint32_t>(body() + sizeof(void*)); }

  char* bytes_;
};

}  // namespace miftah
