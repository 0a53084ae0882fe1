#include "test/bench/load/template.hpp"

#include <iomanip>
#include <map>
#include <regex>
#include <sstream>
#include <stdexcept>

namespace miftah::test {

Template::Template(const std::string& text, size_t longest_value) {
  constexpr size_t kPieceBytes = 48;  // more than a number and a word's framing take
  std::istringstream input(text);
  for (std::string word; input >> std::quoted(word);) {
    for (const Piece& piece : words_.emplace_back(parse_word(word))) {
      most_bytes_ += piece.text.size() + kPieceBytes + (piece.slot == Slot::Value ? longest_value : 0);
    }
  }
  if (words_.empty()) throw std::invalid_argument("--command needs a word");
  spelling_.resize(most_bytes_);
}

Template::Word Template::parse_word(std::string text) {
  const std::map<std::string, Slot> slots{{"key", Slot::Key},
                                          {"field", Slot::Field},
                                          {"number", Slot::Number},
                                          {"serial", Slot::Serial},
                                          {"value", Slot::Value}};
  const std::regex placeholder(R"(\{(key|field|number|serial|value)(\+\d{1,8})?\})");
  Word word;
  for (std::smatch found; std::regex_search(text, found, placeholder); text = found.suffix()) {
    const auto plus = static_cast<uint32_t>(found[2].matched ? std::stoul(found[2]) : 0);
    word.push_back({found.prefix(), slots.at(found[1]), plus});
  }
  if (word.empty() || !text.empty()) word.push_back({text});
  return word;
}

void Template::write_piece(const Piece& piece, const Draw& draw, Cursor& out) {
  out.write(piece.text);
  switch (piece.slot) {
    case Slot::None: return;
    case Slot::Key: return out.write(EightDigits{draw.value.key.number + piece.plus});
    case Slot::Field: return out.write(EightDigits{draw.field + piece.plus});
    case Slot::Number: return out.write(draw.number + piece.plus);
    case Slot::Serial: return out.write(draw.serial + piece.plus);
    case Slot::Value: return out.write(draw.value);
  }
}

[[gnu::flatten]] void Template::write(const Draw& draw, Cursor& out) {
  out.write("*", words_.size(), "\r\n");
  for (const Word& word : words_) {
    Cursor end(spelling_.data());
    for (const Piece& piece : word) write_piece(piece, draw, end);
    const std::string_view spelled(spelling_.data(), end.position());
    out.write("$", spelled.size(), "\r\n", spelled, "\r\n");
  }
}

}  // namespace miftah::test
