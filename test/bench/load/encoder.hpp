#pragma once

#include <array>
#include <charconv>
#include <cstring>
#include <span>
#include <string_view>

#include "test/bench/load/options.hpp"

namespace miftah::test {

constexpr char kAnyDigit = '?';        // in an expected reply
constexpr size_t kFramingBytes = 192;  // more than any request or reply needs around one value

struct EightDigits {
  uint32_t number;
};

// "key:" and twelve digits, as valkey-benchmark spells them too.
struct Key {
  uint32_t number;
};

// It starts with its key's number, so that the value of another key is a wrong reply.
struct Value {
  Key key;
  std::string_view filler;

  size_t size() const { return kSmallestValue + filler.size(); }
};

// Appends to memory that the caller has made large enough.
class Cursor {
 public:
  explicit Cursor(char* start) : at_(start) {}

  char* position() const { return at_; }

  template <typename... Parts>
  void write(const Parts&... parts) {
    (put(parts), ...);
  }

 private:
  static constexpr auto kFourDigits = [] {
    std::array<std::array<char, 4>, 10'000> table{};
    for (int number = 0; number < 10'000; ++number) {
      for (int place = 3, rest = number; place >= 0; --place, rest /= 10) {
        table[number][place] = static_cast<char>('0' + rest % 10);
      }
    }
    return table;
  }();

  void put(std::string_view text) {
    std::memcpy(at_, text.data(), text.size());
    at_ += text.size();
  }
  void put(uint64_t number) { at_ = std::to_chars(at_, at_ + 20, number).ptr; }
  void put(Key key) { write("key:0000", EightDigits{key.number}); }
  void put(const Value& value) { write("1", EightDigits{value.key.number}, value.filler); }
  void put(EightDigits digits) {
    put({kFourDigits[digits.number / 10'000 % 10'000].data(), 4});
    put({kFourDigits[digits.number % 10'000].data(), 4});
  }

  char* at_;
};

// Writes requests, and beside them the exact bytes that must come back.
class Encoder {
 public:
  Encoder(Dialect dialect, std::string_view expiry, char* requests, char* replies)
      : dialect_(dialect), expiry_(expiry), out_(requests), in_(replies) {}

  char* requests_end() const { return out_.position(); }
  char* replies_end() const { return in_.position(); }

  void get(const Value& value) {
    ask_for(value.key);
    expect(value);
  }

  void miss(Key key) {
    ask_for(key);
    if (dialect_ != Dialect::Memcached) in_.write(dialect_ == Dialect::Line ? "NOT_FOUND\n" : "$-1\r\n");
  }

  void set(const Value& value) {
    end_gets();
    if (dialect_ == Dialect::Line) {
      out_.write("SET ", value.key, " ", value, "\n");
      in_.write("OK\n");
    } else if (dialect_ == Dialect::Memcached) {
      out_.write("set ", value.key, " 0 ", expiry_, " ", value.size(), "\r\n", value, "\r\n");
      in_.write("STORED\r\n");
    } else {
      out_.write(expiry_.empty() ? "*3" : "*5", "\r\n$3\r\nSET\r\n");
      pair(value);
      if (!expiry_.empty()) out_.write(expiry_);
      in_.write("+OK\r\n");
    }
  }

  void del(Key key) {
    if (dialect_ == Dialect::Memcached) {
      out_.write("delete ", key, "\r\n");
      in_.write("DELETED\r\n");
    } else {
      out_.write("*2\r\n$3\r\nDEL\r\n$16\r\n", key, "\r\n");
      in_.write(":1\r\n");
    }
  }

  // Connections race for a counter, so only the digits that name its key are known.
  void incr(const Value& pattern) {
    if (dialect_ == Dialect::Memcached) {
      out_.write("incr ", pattern.key, " 1\r\n");
      in_.write(pattern, "\r\n");
    } else {
      out_.write("*2\r\n$4\r\nINCR\r\n$16\r\n", pattern.key, "\r\n");
      in_.write(":", pattern, "\r\n");
    }
  }

  void mget(std::span<const Value> values) {
    if (dialect_ == Dialect::Memcached) {
      for (const Value& value : values) get(value);
      end_gets();
      return;
    }
    out_.write("*", values.size() + 1, "\r\n$4\r\nMGET\r\n");
    in_.write("*", values.size(), "\r\n");
    for (const Value& value : values) {
      out_.write("$16\r\n", value.key, "\r\n");
      expect(value);
    }
  }

  void mset(std::span<const Value> values) {
    out_.write("*", 2 * values.size() + 1, "\r\n$4\r\nMSET\r\n");
    for (const Value& value : values) pair(value);
    in_.write("+OK\r\n");
  }

  void transaction(const Value& read, const Value& written) {
    out_.write("*1\r\n$5\r\nMULTI\r\n");
    in_.write("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n");
    get(read);
    set(written);
    out_.write("*1\r\n$4\r\nEXEC\r\n");
  }

  void compare_and_delete(std::string_view sha, const Value& value) {
    out_.write("*5\r\n$7\r\nEVALSHA\r\n$40\r\n", sha, "\r\n$1\r\n1\r\n");
    pair(value);
    in_.write(":1\r\n");
  }

  // For memcached, a run of reads is one multi-key get, which this closes.
  void end_gets() {
    if (!in_gets_) return;
    in_gets_ = false;
    out_.write("\r\n");
    in_.write("END\r\n");
  }

 private:
  void ask_for(Key key) {
    if (dialect_ == Dialect::Line) {
      out_.write("GET ", key, "\n");
    } else if (dialect_ == Dialect::Memcached) {
      if (!in_gets_) out_.write("get");
      in_gets_ = true;
      out_.write(" ", key);
    } else {
      out_.write("*2\r\n$3\r\nGET\r\n$16\r\n", key, "\r\n");
    }
  }

  void expect(const Value& value) {
    if (dialect_ == Dialect::Line) {
      in_.write("VALUE ", value, "\n");
    } else if (dialect_ == Dialect::Memcached) {
      in_.write("VALUE ", value.key, " 0 ", value.size(), "\r\n", value, "\r\n");
    } else {
      in_.write("$", value.size(), "\r\n", value, "\r\n");
    }
  }

  void pair(const Value& value) {
    out_.write("$16\r\n", value.key, "\r\n$", value.size(), "\r\n", value, "\r\n");
  }

  Dialect dialect_;
  std::string_view expiry_;  // what a SET says about its deadline, already in the dialect
  Cursor out_;
  Cursor in_;
  bool in_gets_ = false;
};

}  // namespace miftah::test
