#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "protocol/output.hpp"
#include "store/record.hpp"

namespace miftah {

enum class Dialect : std::uint8_t { Unknown, Line, Resp2, Resp3 };

// Encodes replies. Handlers say what they mean, and this alone knows how each dialect spells it.
class Reply {
 public:
  // What happens to large values from the store.
  enum class Values : std::uint8_t { Shared, Copied };

  Reply(Output& output, Dialect dialect, Values values = Values::Shared)
      : output_(output), values_(values), dialect_(dialect) {}

  // In every dialect

  void ok();
  void status(std::string_view text);
  // The message starts with a code, such as ERR.
  [[gnu::noinline]] void error(std::string_view message);
  void integer(std::int64_t number);
  void integer(std::string_view digits);  // of a 64-bit number
  void text(std::string_view bytes);
  // The value of a record in the store, or null() if there is no record.
  void value(Record record);
  void value_part(Record record, std::size_t offset, std::size_t size);
  void null();
  // RESP gives a number where the line protocol says OK or NOT_FOUND.
  void found(std::int64_t keys);
  void absent(std::int64_t code);

  // In RESP only

  void array(std::size_t count);
  void map(std::size_t pairs);
  void set(std::size_t count);
  void null_array();
  // A message that answers no request.
  void push(std::size_t count) { header(is_resp3() ? '>' : '*', static_cast<std::int64_t>(count)); }
  // A text that is not copied.
  void shared_text(Slice value);
  void number(double value);
  bool is_resp3() const { return dialect_ == Dialect::Resp3; }
  // A value that RESP3 marks with `type`, and RESP2 sends as text.
  void typed(char type, std::string_view bytes);
  void verbatim(std::string_view bytes, std::string_view format = "txt");
  // These put a header before what was written since the mark, whose size was not known then.
  void verbatim_at(Output::Mark mark, std::string_view format = "txt");
  void array_at(Output::Mark mark, std::size_t count);
  void set_at(Output::Mark mark, std::size_t count);
  void scan_page_at(Output::Mark mark, std::uint64_t cursor, std::size_t count);

  // The code of the last error, until it is taken to be counted. The view dies at the next error.
  bool has_error() const { return code_size_ != 0; }
  std::string_view take_error() { return {code_.data(), std::exchange(code_size_, 0)}; }

  Output& output() { return output_; }
  void switch_to(Dialect dialect) { dialect_ = dialect; }
  // The line protocol adds this to errors about a request's form.
  void set_usage(std::string_view usage) { usage_ = usage; }

 private:
  bool is_line() const { return dialect_ == Dialect::Line; }
  void header(char type, std::int64_t number);
  [[gnu::noinline]] void single_line(std::string_view prefix, std::string_view text);
  bool fits_line(std::string_view bytes);

  Output& output_;
  Values values_;
  Dialect dialect_;
  std::uint8_t code_size_ = 0;
  std::array<char, 29> code_;
  std::string_view usage_;
};

}  // namespace miftah
