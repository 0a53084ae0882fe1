#pragma once

#include <fmt/format.h>

#include <sstream>
#include <string>

namespace miftah::test {

// Mutation seldom keeps RESP's lengths right, so the input is also read as lines of words and encoded.
inline std::string encode_lines(std::string_view input) {
  std::string requests = "*0\r\n";
  std::istringstream lines{std::string(input)};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string bulks;
    int count = 0;
    for (std::string word; std::getline(words, word, ' '); ++count) {
      bulks += fmt::format("${}\r\n{}\r\n", word.size(), word);
    }
    requests += fmt::format("*{}\r\n{}", count, bulks);
  }
  return requests;
}

}  // namespace miftah::test
