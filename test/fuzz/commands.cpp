// Whole conversations with the real commands, in both dialects.

#include <spdlog/spdlog.h>

#include "test/fuzz/encode_lines.hpp"
#include "test/fuzz/parser_check.hpp"
#include "test/protocol/conversation.hpp"

using namespace miftah;

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  spdlog::set_level(spdlog::level::off);
  const std::string_view input(data, size);
  const std::string resp = test::Conversation(4 * kMiB).say_all(test::encode_lines(input), 256);
  test::expect(resp.empty() || resp.ends_with("\r\n"));

  // Users' bytes never add a line to the replies.
  const std::string lines = "PING\n" + std::string(input) + "\n";
  const std::string replies = test::Conversation(16 * kMiB).say_all(lines, 64);
  test::expect(std::ranges::count(replies, '\n') <= std::ranges::count(lines, '\n'));
  test::expect(replies.ends_with('\n') && !replies.contains('\r'));
  return 0;
}
