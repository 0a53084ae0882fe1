#pragma once

#include <list>

#include "test/support/checks.hpp"
#include "test/support/server.hpp"

namespace miftah::test {

constexpr size_t kLimit = 48 * kMiB;

// A server with a small limit, which its resident memory must respect throughout the test.
struct Limited : Connected {
  explicit Limited(const Words& flags = {"--no-journal"})
      : Connected(flags + Words{"--maxmemory", std::to_string(kLimit)}) {}
  ~Limited() {
    if (kResidentMemoryIsMeaningful) CHECK(server.peak_resident_bytes() <= kLimit * 105 / 100);
  }

  // Writes new keys, `bytes` of values in all. Returns the bytes that were accepted.
  size_t write(size_t bytes, size_t value_size) {
    const std::string value(value_size, 'v');
    const auto set = [&](size_t) { return Words{"SET", key(next_key++), value}; };
    return client.count_replies(bytes / value_size, "+OK", set) * value_size;
  }

  void fill(size_t value_size) {
    while (write(std::max(value_size, 256 * kKiB), value_size) > 0) REQUIRE(next_key < 5'000'000);
  }

  // Has new clients send the start of a request, and returns them once the server has taken or refused it.
  std::list<Client> stall(size_t count, const std::string& start) {
    std::list<Client> holders;
    while (holders.size() < count) {
      const size_t before = client.info_number("total_net_input_bytes");
      const bool sent = holders.emplace_back(server.port()).try_send(start);
      await_input(client, before + (sent ? start.size() : 0));
    }
    return holders;
  }

  size_t next_key = 0;
};

struct Evicting : Limited {
  Evicting() : Limited({"--no-journal", "--evict"}) {}
};

}  // namespace miftah::test
