#include "protocol/reply.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "protocol/text.hpp"

namespace miftah {
namespace {

constexpr std::size_t kMaxDigits = 20;
constexpr std::size_t kMaxFraming = kMaxDigits + 8;

char* put_number(char* to, std::int64_t number) {
  if (number < 0 || number > 99) return std::to_chars(to, to + kMaxDigits, number).ptr;
  const auto small = static_cast<unsigned>(number);
  if (small > 9) *to++ = static_cast<char>('0' + small / 10);
  return put(to, static_cast<char>('0' + small % 10));
}

char* put_header(char* to, char type, std::int64_t number) {
  return put_bytes(put_number(put(to, type), number), "\r\n");
}

bool is_line_break(char c) {
  return c == '\r' || c == '\n';
}

// Not memchr, which reads past the end of a short value into a cache line that was not prefetched.
bool has_line_break(std::string_view bytes) {
  constexpr std::size_t kBlock = 16;  // a fixed length, which the compiler makes one vector compare
  if (bytes.size() < kBlock) return std::ranges::any_of(bytes, is_line_break);
  std::array<unsigned char, kBlock> found{};
  for (std::size_t at = 0; at < bytes.size(); at += kBlock) {
    const char* block = bytes.data() + std::min(at, bytes.size() - kBlock);
    for (std::size_t i = 0; i < kBlock; ++i) found[i] |= static_cast<unsigned char>(is_line_break(block[i]));
  }
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(found);
  return (halves[0] | halves[1]) != 0;
}

}  // namespace

[[gnu::flatten]] void Reply::ok() {
  if (is_line()) return output_.append("OK\n");
  output_.append("+OK\r\n");
}

void Reply::status(std::string_view text) {
  single_line(is_line() ? "VALUE " : "+", text);
}

void Reply::error(std::string_view message) {
  const std::string_view code = message.substr(0, message.find(' '));
  const bool is_code = !code.empty() && code.size() < std::min(message.size(), code_.size());
  code_size_ = static_cast<std::uint8_t>((is_code ? code : "ERR").copy(code_.data(), code_.size()));
  if (!is_line()) return single_line("-", message);
  if (!message.starts_with("ERR ")) return single_line("ERROR ", message);
  message.remove_prefix(4);
  single_line("ERROR ",
              usage_.empty() ? std::string(message) : fmt::format("{}; usage: {}", message, usage_));
}

[[gnu::flatten]] void Reply::integer(std::int64_t number) {
  std::array<char, kMaxDigits> digits;
  integer({digits.data(), put_number(digits.data(), number)});
}

void Reply::integer(std::string_view digits) {
  char* at = output_.room(kMaxFraming);
  if (at == nullptr) return;
  if (is_line()) return output_.wrote(put(put_bytes(put_bytes(at, "VALUE "), digits), '\n'));
  output_.wrote(put_bytes(put_bytes(put(at, ':'), digits), "\r\n"));
}

void Reply::text(std::string_view bytes) {
  if (is_line() && !fits_line(bytes)) return;
  char* at = output_.room(bytes.size() + kMaxFraming);
  if (at == nullptr) return;
  if (is_line()) return output_.wrote(put(put_bytes(put_bytes(at, "VALUE "), bytes), '\n'));
  output_.wrote(put_bytes(put_bytes(put_header(at, '$', std::ssize(bytes)), bytes), "\r\n"));
}

[[gnu::flatten]] void Reply::value(Record record) {
  if (!record) return null();
  if (record.has_blob()) [[unlikely]] {
    return value_part(record, 0, record.value().size());
  }
  text(record.value());
}

[[gnu::noinline]] void Reply::value_part(Record record, std::size_t offset, std::size_t size) {
  const std::string_view bytes = record.value().substr(offset, size);
  if (size < kBlobBytes || values_ == Values::Copied) return text(bytes);
  Slice shared = record.share();
  shared_text({std::move(shared.blob), shared.offset + offset, size});
}

void Reply::shared_text(Slice value) {
  if (is_line() && !fits_line(value.view())) return;
  is_line() ? output_.append("VALUE ") : header('$', std::ssize(value.view()));
  output_.append(std::move(value));
  output_.append(is_line() ? "\n" : "\r\n");
}

void Reply::null() {
  if (is_line()) return output_.append("NOT_FOUND\n");
  if (dialect_ == Dialect::Resp3) return output_.append("_\r\n");
  output_.append("$-1\r\n");
}

void Reply::found(std::int64_t keys) {
  if (is_line() && keys > 0) return ok();
  absent(keys);
}

void Reply::absent(std::int64_t code) {
  if (is_line()) return null();
  integer(code);
}

void Reply::array(std::size_t count) {
  header('*', static_cast<std::int64_t>(count));
}

void Reply::map(std::size_t pairs) {
  if (dialect_ != Dialect::Resp3) return array(2 * pairs);
  header('%', static_cast<std::int64_t>(pairs));
}

void Reply::set(std::size_t count) {
  header(dialect_ == Dialect::Resp3 ? '~' : '*', static_cast<std::int64_t>(count));
}

void Reply::null_array() {
  output_.append(dialect_ == Dialect::Resp3 ? "_\r\n" : "*-1\r\n");
}

void Reply::number(double value) {
  typed(',', Decimal(value).view());
}

void Reply::typed(char type, std::string_view bytes) {
  if (dialect_ != Dialect::Resp3) return text(bytes);
  single_line({&type, 1}, bytes);
}

void Reply::verbatim(std::string_view bytes, std::string_view format) {
  const Output::Mark start = output_.mark();
  output_.append(bytes);
  verbatim_at(start, format);
}

void Reply::verbatim_at(Output::Mark mark, std::string_view format) {
  const std::size_t size = output_.mark().text - mark.text;
  std::string three_bytes(format.substr(0, 3));
  three_bytes.resize(3, ' ');
  output_.insert(mark, dialect_ == Dialect::Resp3 ? fmt::format("={}\r\n{}:", size + 4, three_bytes)
                                                  : fmt::format("${}\r\n", size));
  output_.append("\r\n");
}

void Reply::array_at(Output::Mark mark, std::size_t count) {
  output_.insert(mark, fmt::format("*{}\r\n", count));
}

void Reply::set_at(Output::Mark mark, std::size_t count) {
  output_.insert(mark, fmt::format("{}{}\r\n", is_resp3() ? '~' : '*', count));
}

void Reply::scan_page_at(Output::Mark mark, std::uint64_t cursor, std::size_t count) {
  const std::string digits = std::to_string(cursor);
  output_.insert(mark, fmt::format("*2\r\n${}\r\n{}\r\n*{}\r\n", digits.size(), digits, count));
}

void Reply::header(char type, std::int64_t number) {
  if (char* at = output_.room(kMaxFraming)) output_.wrote(put_header(at, type, number));
}

void Reply::single_line(std::string_view prefix, std::string_view text) {
  char* at = output_.room(text.size() + kMaxFraming);
  if (at == nullptr) return;
  at = std::replace_copy_if(text.begin(), text.end(), put_bytes(at, prefix), is_line_break, ' ');
  output_.wrote(put_bytes(at, is_line() ? "\n" : "\r\n"));
}

bool Reply::fits_line(std::string_view bytes) {
  if (!has_line_break(bytes)) return true;
  single_line("ERROR ", "the value holds a line break (CR or LF); use a Redis client to read it");
  return false;
}

}  // namespace miftah
