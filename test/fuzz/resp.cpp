#include "test/fuzz/encode_lines.hpp"
#include "test/fuzz/parser_check.hpp"

using namespace miftah;

// What does not start with '*' goes to the parser of inline commands.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  if (size == 0) return 0;
  const std::string_view input(data, size);
  test::check_splits<RespParser>(input);
  test::check_splits<RespParser>(input.front() + test::encode_lines(input.substr(1)));
  return 0;
}
