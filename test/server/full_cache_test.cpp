// A client that keeps sending or reading is served, however full the cache is.

#include <atomic>

#include "test/server/limited.hpp"

namespace miftah::test {
namespace {

// Scripts get all the time that they need, since a sanitized server is slow.
struct FullCacheOf64 : FullCache {
  FullCacheOf64() : FullCache(64 * kMiB, {"MIFTAH_SCRIPT_TIMEOUT=0"}) {}
};

// How many times `piece` fits under `room`, beside the few words around them.
size_t most_under(size_t room, const Words& piece) {
  return (room - 100) / encode(piece).size();
}

// Each request's reply is the value that the one before it stored.
struct Relay {
  static std::string value(size_t step) { return key(step) + std::string(1000, 'p'); }

  static void send(Client& client, size_t steps) {
    REQUIRE(client.call({"SET", "baton", value(0)}) == "+OK");
    std::string pipeline;
    for (size_t step = 1; step <= steps; ++step) pipeline += encode({"GETSET", "baton", value(step)});
    client.send(pipeline);
  }

  static void check_completes(Client client, size_t steps) {
    send(client, steps);
    size_t right = 0;
    while (right < steps && client.read_reply().text == value(right)) ++right;
    CHECK(right == steps);
  }
};

}  // namespace

TEST_SUITE_BEGIN("full cache");

TEST_CASE_FIXTURE(FullCacheOf64, "no reply is cut while its large value is rewritten again and again") {
  constexpr size_t kSize = 5'000'000;
  REQUIRE(call({"SET", "page", std::string(kSize, 'a')}) == "+OK");
  std::atomic<char> version = 'a';
  at_once(5, [&](size_t thread) {
    Client own = server.connect();
    own.pace(std::chrono::milliseconds(thread));
    for (const auto end = std::chrono::steady_clock::now() + 1s; std::chrono::steady_clock::now() < end;) {
      if (thread == 0) {
        REQUIRE(own.call({"SET", "page", std::string(kSize, ++version)}) == "+OK");
        std::this_thread::sleep_for(50ms);
      } else {
        const Reply page = own.call_for_reply({"GET", "page"});
        REQUIRE_MESSAGE((page.text == std::string(kSize, page.text.at(0))), start_of(page));
      }
    }
  });
  CHECK(client.info("evicted_clients") == "0");
}

TEST_CASE_FIXTURE(FullCacheOf64, "a reply stays whole while writers evict its values") {
  const std::string value(1'000'000, 'm');
  for (const Words& set : sets("m", 20, value)) REQUIRE(call(set) == "+OK");
  Client reader = connect_unbuffered();
  reader.send(encode(with_keys({"MGET"}, "m", 20)));
  REQUIRE(reader.read_line() == "*20\r");
  for (int i = 0; i < 20; ++i) {
    REQUIRE(write(8'000'000, 20'000) == 8'000'000);
    REQUIRE((reader.read_reply().text == value));
  }
  CHECK(client.number(with_keys({"EXISTS"}, "m", 20)) < 20);
}

TEST_CASE("fifty clients whose replies add up to the limit each get theirs whole") {
  FullCache cache(256 * kMiB);
  const std::string value(10'000, 'm');
  REQUIRE(cache.call({"SET", "m", value}) == "+OK");
  std::vector<Client> readers;
  while (readers.size() < 50) readers.push_back(cache.connect_unbuffered());
  for (Client& reader : readers) reader.send(encode(Words{"MGET"} + Words(500, "m")));
  at_once(readers.size(), [&](size_t i) {
    readers[i].pace(2ms);
    REQUIRE(readers[i].read_line() == "*500\r");
    size_t right = 0;
    while (right < 500 && readers[i].read_reply().text == value) ++right;
    CHECK(right == 500);
  });
}

TEST_CASE_FIXTURE(FullCacheOf64, "a full cache answers an MGET of 10 MB") {
  const std::string value(10'000, 'm');
  for (const Words& set : sets("m", 1000, value)) REQUIRE(call(set) == "+OK");
  const Reply reply = client.call_for_reply(with_keys({"MGET"}, "m", 1000));
  CHECK_MESSAGE(count_items(reply, value) == 1000, start_of(reply));
}

TEST_CASE_FIXTURE(FullCacheOf64, "a full cache runs a script that deletes 400,000 keys found by KEYS") {
  constexpr size_t kKeys = 400'000;
  REQUIRE(client.count_replies(kKeys, "+OK", [](size_t i) { return Words{"SET", 's' + key(i), "v"}; }) ==
          kKeys);
  const auto kept_or_evicted = [&] { return client.number({"DBSIZE"}) + client.info_number("evicted_keys"); };
  const size_t before = kept_or_evicted();
  const size_t deleted = client.number({"EVAL",
                                        "local n = 0 for _, k in ipairs(redis.call('keys', 's*')) do n = n + "
                                        "redis.call('del', k) end return n",
                                        "0"});
  // Making room for the script may evict some of them.
  CHECK(deleted > kKeys / 2);
  CHECK(kept_or_evicted() == before - deleted);
  CHECK(call({"KEYS", "s*"}) == "[]");
}

TEST_CASE_FIXTURE(FullCacheOf64, "a full cache runs a transaction of 100,000 writes") {
  const Reply reply = client.transact(sets("t", 100'000, std::string(200, 't')));
  CHECK_MESSAGE(count_items(reply, "+OK") == 100'000, start_of(reply));
}

TEST_CASE_FIXTURE(FullCache, "a value just under the promised size is stored, replaced and sent back") {
  for (const char letter : {'a', 'b'}) {
    const std::string value(kPromised - 100, letter);
    REQUIRE(call({"SET", "large", value}) == "+OK");
    CHECK((call({"GET", "large"}) == value));
  }
}

TEST_CASE("an MSET, a transaction and a reply just under the promised size are served") {
  for (const size_t size : {size_t{100}, size_t{10'000}, size_t{100'000}}) {
    INFO("values of ", size, " bytes");
    FullCache cache;
    const std::string value(size, 'e');
    const std::string name = 'e' + key(100'000);

    CHECK(cache.call(with_keys({"MSET"}, "e", most_under(kPromised, {name, value}), value)) == "+OK");

    const size_t writes = most_under(kPromised, {"SET", name, value});
    const Reply results = cache.client.transact(sets("t", writes, value));
    CHECK_MESSAGE(count_items(results, "+OK") == writes, start_of(results));

    REQUIRE(cache.call({"SET", "r", value}) == "+OK");
    const size_t reads = most_under(kPromised, {value});
    const Reply values = cache.client.call_for_reply(Words{"MGET"} + Words(reads, "r"));
    CHECK_MESSAGE(count_items(values, value) == reads, start_of(values));
  }
}

TEST_CASE("a script sets and gets a value of up to half the promised size") {
  for (const size_t size : {size_t{4'000'000}, kPromised / 2 - 200}) {
    CAPTURE(size);
    FullCache cache;
    const std::string value(size, 's');
    REQUIRE(cache.call({"EVAL", "return redis.call('set', 'k', ARGV[1])", "0", value}) == "+OK");
    cache.write(kLimit / 8, 1000);
    const Reply reply = cache.client.call_for_reply({"EVAL", "return redis.call('get', 'k')", "0"});
    CHECK_MESSAGE((reply.text == value), start_of(reply));
  }
}

TEST_CASE_FIXTURE(FullCache,
                  "four large transactions that arrive at once do not wait for each other for ever") {
  const std::string value(1000, 't');
  const size_t writes = most_under(kPromised, {"SET", '0' + key(100'000), value});
  at_once(4, [&](size_t thread) {
    const Reply reply = server.connect().transact(sets(std::to_string(thread), writes, value));
    CHECK_MESSAGE(count_items(reply, "+OK") == writes, start_of(reply));
  });
  CHECK(client.info("evicted_clients") == "0");
}

TEST_CASE_FIXTURE(FullCacheOf64, "a full cache completes a pipeline of 20 MB that is sent before any read") {
  Relay::check_completes(connect_unbuffered(), 20'000);
}

TEST_CASE("with no limit set, a pipeline of 150 MiB that is sent before any read completes") {
  const Server server;
  Relay::check_completes(server.connect(), 150 * kMiB / 1000);
}

TEST_CASE_FIXTURE(FullCache,
                  "a pipeline that cannot fit gets the replies of what ran, the cause, and the end") {
  Client sender = connect_unbuffered();
  Relay::send(sender, 3 * kLimit / 2 / 1000);
  size_t ran = 0;
  std::string reply;
  while ((reply = sender.read_reply().text) == Relay::value(ran)) ++ran;
  CHECK(reply == kBuffersFull);
  CHECK(sender.read_to_end().empty());
  CHECK(call({"GET", "baton"}) == Relay::value(ran));
}

TEST_SUITE_END();

}  // namespace miftah::test
