#pragma once

#include <sys/socket.h>

#include <algorithm>
#include <list>

#include "test/support/checks.hpp"
#include "test/support/server.hpp"

namespace miftah::test {

constexpr size_t kLimit = 48 * kMiB;
// With --evict, a request, transaction or reply under this size is always served.
constexpr size_t kPromised = (kLimit - 8 * kMiB) * 45 / 100;
// A client that moves next to nothing for this long has stalled.
constexpr auto kLongEnoughToStall = 2500ms;

constexpr const char* kStoreFull = "-OOM command not allowed when used memory > 'maxmemory'.";
constexpr const char* kCanNeverFit = "-OOM the value is too large for 'maxmemory'";
constexpr const char* kBuffersFull = "-OOM client buffers are out of memory under 'maxmemory'";

// What EXEC answers when it is refused with this error.
inline std::string aborted(const std::string& error) {
  return "-EXECABORT Transaction discarded because of: " + error.substr(1);
}

// A server with a small limit, which its resident memory must respect throughout the test.
struct Limited : Connected {
  explicit Limited(const Words& flags = {"--no-journal"}, size_t bytes = kLimit,
                   const Words& environment = {})
      : Connected(flags + Words{"--maxmemory", std::to_string(bytes), "--unixsocket", "socket"}, environment),
        limit(bytes) {}
  ~Limited() {
    if (server.running()) check_peak();
  }

  void check_peak() const {
    if (kResidentMemoryIsMeaningful) CHECK(server.peak_resident_bytes() <= limit);
  }

  // For tests in which TCP's buffers, which grow to megabytes, would hide what the server holds.
  Client connect_unbuffered() const { return Client(server.working_directory() / "socket"); }

  // Writes new keys, `bytes` of values in all. Returns the bytes that were accepted.
  size_t write(size_t bytes, size_t value_size) {
    const std::string value(value_size, 'v');
    const auto set = [&](size_t) { return Words{"SET", key(next_key++), value}; };
    return client.count_replies(bytes / value_size, "+OK", set) * value_size;
  }

  void fill(size_t value_size) {
    while (write(std::max(value_size, 256 * kKiB), value_size) > 0) REQUIRE(next_key < 5'000'000);
  }

  // Has new clients send `start` and then fall silent. The server may stop reading some of them, so none
  // blocks, and this returns once it takes no more.
  std::list<Client> stall(size_t count, std::string_view start) {
    std::list<Client> holders;
    while (holders.size() < count) holders.emplace_back(server.port());
    std::vector<std::string_view> unsent(count, start);
    for (int quiet_rounds = 0; quiet_rounds < 10; ++quiet_rounds) {
      auto rest = unsent.begin();
      for (const Client& holder : holders) {
        const ssize_t sent = ::send(holder.fd(), rest->data(), rest->size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent > 0) {
          rest->remove_prefix(sent);
          quiet_rounds = 0;
        }
        ++rest;
      }
      REQUIRE(call({"PING"}) == "+PONG");
      std::this_thread::sleep_for(5ms);
    }
    return holders;
  }

  size_t limit;
  size_t next_key = 0;
};

struct Evicting : Limited {
  explicit Evicting(size_t bytes = kLimit, const Words& environment = {})
      : Limited({"--no-journal", "--evict"}, bytes, environment) {}
};

// A cache that has begun to evict.
struct FullCache : Evicting {
  explicit FullCache(size_t bytes = kLimit, const Words& environment = {}) : Evicting(bytes, environment) {
    write(limit, limit / 50'000);
    REQUIRE(client.info_number("evicted_keys") > 0);
  }
};

// The first `sent` bytes of a SET.
inline std::string start_of_set(size_t value_size, size_t sent) {
  return encode({"SET", "upload", std::string(value_size, 'u')}).substr(0, sent);
}

// `command`, followed by `count` keys that start with `prefix`, each with `value` after it if there is one.
inline Words with_keys(Words command, const std::string& prefix, size_t count,
                       const std::string& value = "") {
  for (size_t i = 0; i < count; ++i) {
    command.push_back(prefix + key(i));
    if (!value.empty()) command.push_back(value);
  }
  return command;
}

inline std::vector<Words> sets(const std::string& prefix, size_t count, const std::string& value) {
  std::vector<Words> commands;
  commands.reserve(count);
  for (size_t i = 0; i < count; ++i) commands.push_back({"SET", prefix + key(i), value});
  return commands;
}

inline size_t count_items(const Reply& reply, const std::string& text) {
  return std::ranges::count(reply.items, text, &Reply::text);
}

// Enough of a reply to say what went wrong.
inline std::string start_of(const Reply& reply) {
  return reply.text.substr(0, 120);
}

}  // namespace miftah::test
