#include <doctest/doctest.h>

#include "test/support/checks.hpp"
#include "test/support/server.hpp"
#include "test/support/temp_dir.hpp"

namespace miftah::test {
namespace {

std::string numbered(size_t number, size_t padding = 100) {
  return std::to_string(number) + std::string(padding, 'x');
}

}  // namespace

TEST_CASE("a store that one sorted set fills still deletes from it, and gets the memory back") {
  Connected full({"--no-journal", "--maxmemory", "16mb"});
  const size_t added = full.client.count_replies(
      40'000, ":1", [](size_t i) { return Words{"ZADD", "z", std::to_string(i % 1000), numbered(i)}; });
  REQUIRE(added < 40'000);
  CHECK(full.client.number({"ZCARD", "z"}) == added);
  const int64_t removed = full.client.number({"ZREMRANGEBYSCORE", "z", "0", "(500"});
  CHECK(removed > added / 3);
  CHECK(full.client.number({"ZCARD", "z"}) == added - removed);
  CHECK(full.call({"SET", "large", std::string(kMiB, 'v')}) == "+OK");
}

TEST_CASE_FIXTURE(Connected, "a copy of a large string or collection changes apart from its original") {
  call({"SET", "string", std::string(100'000, 'a')});
  client.count_replies(5000, ":", [](size_t i) { return Words{"ZADD", "zset", "1", numbered(i)}; });
  call({"COPY", "string", "string copy"});
  call({"COPY", "zset", "zset copy"});
  call({"SETRANGE", "string copy", "0", "b"});
  CHECK(call({"ZREMRANGEBYRANK", "zset copy", "1", "-2"}) == ":4998");
  CHECK(call({"GETRANGE", "string", "0", "1"}) == "aa");
  CHECK(call({"GETRANGE", "string copy", "0", "1"}) == "ba");
  CHECK(call({"ZCOUNT", "zset", "1", "1"}) == ":5000");
}

TEST_CASE("a script may overwrite a large field again and again") {
  Connected limited({"--no-journal", "--maxmemory", "32mb"});
  CHECK(limited.call({"EVAL", "for i = 1, 200 do redis.call('HSET', 'h', 'f', ARGV[1] .. i) end return 1",
                      "0", std::string(200'000, 'v')}) == ":1");
  CHECK(limited.call({"HSTRLEN", "h", "f"}) == ":200003");
}

TEST_CASE("a command does not evict the collections that it combines or copies") {
  Connected cache({"--no-journal", "--maxmemory", "16mb", "--evict"});
  cache.client.count_replies(40'000, ":1", [](size_t i) { return Words{"SADD", "s", numbered(i)}; });
  for (const Words& command :
       {Words{"COPY", "s", "t"}, {"SUNIONSTORE", "t", "s", "u"}, {"ZUNIONSTORE", "t", "1", "s"}}) {
    CHECK(cache.call(command) == Starts{"-OOM"});
    CHECK(cache.call({"SCARD", "s"}) == ":40000");
  }
}

TEST_CASE("--evict=expiring takes only keys with a deadline, also when a restart must drop some") {
  const TempDir dir;
  const auto flags = [&](const std::string& limit) {
    return Words{"--dir", dir.path().string(), "--evict=expiring", "--maxmemory", limit};
  };
  const auto cache = [](size_t i) {
    return Words{"SET", std::to_string(i), numbered(i, 2000), "EX", "9999"};
  };
  {
    Connected first(flags("28mb"));
    CHECK(first.call({"CONFIG", "GET", "maxmemory-policy"}) == Has{"volatile-lru"});
    first.client.count_replies(5000, ":", [](size_t i) { return Words{"RPUSH", "queue", numbered(i)}; });
    first.call({"EXPIRE", "queue", "9999"});
    CHECK(first.client.count_replies(6000, "+OK", cache) == 6000);
    CHECK(first.call({"PERSIST", "queue"}) == ":1");
  }
  Connected second(flags("16mb"));
  CHECK(second.client.count_replies(6000, "+OK", cache) == 6000);
  CHECK(second.client.number({"DBSIZE"}) < 6000);
  CHECK(second.call({"LLEN", "queue"}) == ":5000");
  const auto lasting = [](size_t i) { return Words{"SET", std::to_string(i), numbered(i, 2000)}; };
  CHECK(second.client.count_replies(6000, "-OOM", lasting) > 0);
  CHECK(second.call({"LLEN", "queue"}) == ":5000");
}

}  // namespace miftah::test
