#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace miftah::test {

// Finds where RESP replies of any shape end, however they are cut. Throws at an error, even a nested one.
class ReplyReader {
 public:
  // With `hits_only`, it also throws at a reply that is null, empty or zero.
  explicit ReplyReader(bool hits_only) : hits_only_(hits_only) {}

  // Consumes `bytes` until they run out or `wanted` replies have ended. Returns how many did.
  size_t read(std::string_view& bytes, size_t wanted);

 private:
  void take_line(std::string_view& bytes);
  void begin_value(std::string_view line);

  bool hits_only_;
  std::string cut_line_;
  size_t values_left_ = 0;  // of the current reply, whose first lines are still to come
  size_t bytes_left_ = 0;   // of the current string
};

}  // namespace miftah::test
