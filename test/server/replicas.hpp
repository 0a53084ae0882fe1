#pragma once

#include <doctest/doctest.h>

#include <algorithm>

#include "test/support/checks.hpp"
#include "test/support/server.hpp"
#include "test/support/temp_dir.hpp"

namespace miftah::test {

inline std::string address_of(uint16_t port) {
  return "127.0.0.1:" + std::to_string(port);
}

inline Words following(const Connected& primary, const Words& flags = {"--no-journal"}) {
  return flags + Words{"--replicaof", address_of(primary.server.port())};
}

inline Words kept_in(const TempDir& dir) {
  return {"--dir", dir.path().string()};
}

inline void await_counting(Client& primary, size_t replicas = 1) {
  REQUIRE(eventually([&] {
    const std::string info = primary.call({"INFO", "replication"});
    return contains(info, "connected_slaves:" + std::to_string(replicas)) && !contains(info, "counts=0");
  }));
}

inline void await_log(const Server& server, const std::string& text) {
  REQUIRE(eventually([&] { return contains(server.log(), text); }));
}

// All of database 0, in a form that is equal for equal data.
inline Words contents(Client& client) {
  Words all;
  for (const Reply& key : client.call_for_reply({"KEYS", "*"}).items) {
    const std::string type = client.call({"TYPE", key.text});
    Words read{"GET", key.text};
    if (type == "+hash" || type == "+set") read[0] = type == "+set" ? "SMEMBERS" : "HVALS";
    if (type == "+list") read = {"LRANGE", key.text, "0", "-1"};
    if (type == "+zset") read = {"ZRANGE", key.text, "0", "-1", "WITHSCORES"};
    if (type == "+stream") read = {"XRANGE", key.text, "-", "+"};
    Reply value = client.call_for_reply(read);
    if (type == "+hash" || type == "+set") {
      std::ranges::sort(value.items, {}, &Reply::text);
      value.text.clear();
      for (const Reply& item : value.items) value.text += item.text + ' ';
    }
    all.push_back(key.text + client.call({"PEXPIRETIME", key.text}) + value.text);
  }
  std::ranges::sort(all);
  return all;
}

// Some of each type, large and small, under names that depend on the round.
inline void write_all_types(Client& client, size_t round, size_t elements) {
  const std::string tag = std::to_string(round % 3);
  CHECK(client.count_replies(elements * 6, "-", [&](size_t i) {
    const std::string text = std::to_string(round * elements + i / 6) + std::string(i % 40, 'x');
    const std::array<Words, 6> writes{{{"HSET", "hash" + tag, text, text},
                                       {"SADD", "set" + tag, text},
                                       {"ZADD", "zset" + tag, std::to_string(i % 7), text},
                                       {i % 12 < 6 ? "LPUSH" : "RPUSH", "list" + tag, text},
                                       {"XADD", "stream" + tag, "*", "f", text},
                                       {"SET", "string" + std::to_string(i % 100), text, "EX", "9999"}}};
    return writes[i % 6];
  }) == 0);
  client.transact(
      {{"LREM", "list" + tag, "0", std::to_string(round)},
       {"LTRIM", "list" + tag, "3", "-4"},
       {"SPOP", "set" + tag, "2"},
       {"COPY", "zset" + tag, "copied", "REPLACE"},
       {"XTRIM", "stream" + tag, "MAXLEN", "5000"},
       {"RENAME", "list" + tag, "list" + std::to_string((round + 1) % 3)},
       {"APPEND", "large", std::string(round == 0 ? 400'000 : 10, static_cast<char>('a' + round % 26))},
       {"HSET", "hash" + tag, "large", std::string(elements > 100 ? 300'000 : 1, 'h')}});
}

}  // namespace miftah::test
