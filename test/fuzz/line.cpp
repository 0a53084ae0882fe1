#include <spdlog/spdlog.h>

#include "test/fuzz/parser_check.hpp"
#include "test/protocol/conversation.hpp"

using namespace miftah;

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  spdlog::set_level(spdlog::level::off);
  const std::string_view input(data, size);
  test::check_splits<LineParser>(input);

  // Users' bytes never add a line to the replies.
  const std::string lines = "PING\n" + std::string(input) + "\n";
  const std::string replies = test::Conversation(16 * kMiB).say_all(lines, 64);
  test::expect(std::count(replies.begin(), replies.end(), '\n') <=
               std::count(lines.begin(), lines.end(), '\n'));
  test::expect(replies.ends_with('\n') && !replies.contains('\r'));
  return 0;
}
