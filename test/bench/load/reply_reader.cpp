#include "test/bench/load/reply_reader.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace miftah::test {
namespace {

[[noreturn]] void refuse(std::string_view line) {
  throw std::runtime_error("an unwanted reply: " + std::string(line.substr(0, line.find('\r'))));
}

}  // namespace

size_t ReplyReader::read(std::string_view& bytes, size_t wanted) {
  size_t ended = 0;
  while (ended < wanted && !bytes.empty()) {
    if (bytes_left_ == 0) take_line(bytes);
    const size_t skipped = std::min(bytes_left_, bytes.size());
    bytes.remove_prefix(skipped);
    bytes_left_ -= skipped;
    if (values_left_ == 0 && bytes_left_ == 0 && cut_line_.empty()) ++ended;
  }
  return ended;
}

void ReplyReader::take_line(std::string_view& bytes) {
  const std::string_view line = bytes.substr(0, std::min(bytes.find('\n'), bytes.size() - 1) + 1);
  bytes.remove_prefix(line.size());
  if (cut_line_.empty() && line.ends_with('\n')) return begin_value(line);
  cut_line_ += line;
  if (!line.ends_with('\n')) return;
  begin_value(cut_line_);
  cut_line_.clear();
}

void ReplyReader::begin_value(std::string_view line) {
  int64_t number = 0;
  std::from_chars(line.data() + 1, line.data() + line.size(), number);
  if (values_left_ > 0) {
    --values_left_;
  } else if (hits_only_ && number <= 0 && line.find_first_of("$*~%:_") == 0) {
    refuse(line);
  }
  switch (line.front()) {
    case '$':
    case '=': bytes_left_ = number < 0 ? 0 : number + 2; return;
    case '*':
    case '~': values_left_ += std::max<int64_t>(number, 0); return;
    case '%': values_left_ += 2 * number; return;
    case '+':
    case ':':
    case ',':
    case '#':
    case '(':
    case '_': return;
    default: refuse(line);
  }
}

}  // namespace miftah::test
