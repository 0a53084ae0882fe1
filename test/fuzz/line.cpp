#include "test/fuzz/parser_check.hpp"

using namespace miftah;

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  test::check_splits<LineParser>({data, size});
  return 0;
}
