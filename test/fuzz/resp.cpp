#include <spdlog/spdlog.h>

#include <sstream>

#include "test/fuzz/parser_check.hpp"
#include "test/protocol/conversation.hpp"

using namespace miftah;

namespace {

// Mutation seldom keeps RESP's lengths right, so the input is also read as lines of words and encoded.
std::string encode_lines(std::string_view input) {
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

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  spdlog::set_level(spdlog::level::off);
  const std::string_view input(data, size);
  test::check_splits<RespParser>(input);
  const std::string replies = test::Conversation(4 * kMiB).say_all(encode_lines(input), 256);
  test::expect(replies.empty() || replies.ends_with("\r\n"));
  return 0;
}
