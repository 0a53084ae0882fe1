#include "protocol/commands/glob.hpp"

#include <fnmatch.h>

#include "test/fuzz/parser_check.hpp"

using namespace miftah;

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string_view input(data, size);
  const std::size_t split = std::min(input.find('\n'), size);
  const std::string pattern(input.substr(0, split));
  const std::string text(input.substr(std::min(split + 1, size)));
  const bool matched = glob_matches(pattern, text);
  test::expect(!matched || glob_matches("*" + pattern, "prefix" + text));

  // Apart from classes and a final backslash, POSIX patterns mean the same.
  if (input.find_first_of(std::string_view("[\0", 2)) == std::string_view::npos && !pattern.ends_with('\\')) {
    test::expect(matched == (::fnmatch(pattern.c_str(), text.c_str(), 0) == 0));
  }
  return 0;
}
