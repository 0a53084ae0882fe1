#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "test/bench/load/encoder.hpp"

namespace miftah::test {

// What the placeholders stand for. One draw serves every template of a turn, so that a second command can
// undo the first.
struct Draw {
  Value value;  // it carries the key
  uint32_t field;
  uint64_t number;
  uint64_t serial;
};

// A command with placeholders, such as "HSET user:{key} field:{field} {value}". `load --help` lists them.
class Template {
 public:
  // Throws if there is no word. Braces around anything but a placeholder are ordinary text.
  Template(const std::string& text, size_t longest_value);

  size_t most_bytes() const { return most_bytes_; }
  void write(const Draw& draw, Cursor& out);

 private:
  enum class Slot { None, Key, Field, Number, Serial, Value };
  struct Piece {
    std::string text;
    Slot slot = Slot::None;  // follows the text
    uint32_t plus = 0;
  };
  using Word = std::vector<Piece>;

  static Word parse_word(std::string text);
  static void write_piece(const Piece& piece, const Draw& draw, Cursor& out);

  std::vector<Word> words_;
  size_t most_bytes_ = kFramingBytes;
  std::vector<char> spelling_;  // a word is spelled here first, since its length goes before it
};

}  // namespace miftah::test
