#include <csignal>

#include "test/server/limited.hpp"
#include "test/support/shim.hpp"

namespace miftah::test {
namespace {

Client subscribed(Client client, const std::string& channel = "news") {
  REQUIRE(client.call({"SUBSCRIBE", channel}) == "[subscribe, " + channel + ", :1]");
  return client;
}

std::string numbered(size_t number, size_t size) {
  std::string message = std::to_string(number);
  message.resize(size, '.');
  return message;
}

// Returns how many were published without an error.
size_t publish(Client& publisher, size_t count, size_t size) {
  return publisher.count_replies(count, ":",
                                 [&](size_t i) { return Words{"PUBLISH", "news", numbered(i, size)}; });
}

// Returns how many came whole and in order.
size_t receive(Client& subscriber, size_t count, size_t size) {
  size_t got = 0;
  while (got < count && subscriber.read_reply().items.at(2).text == numbered(got, size)) ++got;
  return got;
}

}  // namespace

TEST_SUITE_BEGIN("messages");

TEST_CASE("a subscriber that stops reading is dropped alone") {
  size_t limit = 32 * kMiB;
  size_t size = 4 * kKiB;
  SUBCASE("when memory is short") {}
  SUBCASE("when memory is short and messages are shared") {
    size = 256 * kKiB;
  }
  SUBCASE("when memory is plentiful") {
    limit = 1024 * kMiB;
  }
  const size_t count = 40 * kMiB / size;
  Limited fixture({"--no-journal"}, limit);
  const Client deaf = subscribed(fixture.connect_unbuffered());
  Client reader = subscribed(fixture.server.connect());

  auto received = std::async(std::launch::async, [&] { return receive(reader, count, size); });
  CHECK(publish(fixture.client, count, size) == count);
  CHECK(received.get() == count);
  CHECK(eventually([&] { return fixture.call({"PUBSUB", "NUMSUB", "news"}) == "[news, :1]"; }));
  CHECK(fixture.client.info_number("evicted_clients") == 1);
  CHECK(reader.call({"PING"}) == "[pong, ]");
}

TEST_CASE("a slow subscriber gets everything, even if that is more than fits in memory") {
  constexpr size_t kSize = 4 * kKiB;
  constexpr size_t kCount = 40 * kMiB / kSize;
  Limited fixture({"--no-journal"}, 32 * kMiB);
  Client slow = subscribed(fixture.connect_unbuffered());
  slow.pace(2ms);
  auto received = std::async(std::launch::async, [&] { return receive(slow, kCount, kSize); });
  CHECK(publish(fixture.client, kCount, kSize) == kCount);
  CHECK(received.get() == kCount);
}

TEST_CASE("a large message is held once for all of its subscribers") {
  constexpr size_t kSize = 4 * kMiB;
  Limited fixture({"--no-journal"}, 32 * kMiB);
  std::list<Client> subscribers;
  while (subscribers.size() < 10) subscribers.push_back(subscribed(fixture.connect_unbuffered()));
  CHECK(fixture.call({"PUBLISH", "news", numbered(0, kSize)}) == ":10");
  for (Client& subscriber : subscribers) CHECK(receive(subscriber, 1, kSize) == 1);
}

TEST_CASE("an undone transaction or script publishes nothing, and leaves subscriptions as they were") {
  Limited fixture;
  Client subscriber = subscribed(fixture.server.connect());
  Client& client = fixture.client;
  client.call({"HELLO", "3"});
  client.send(encode({"SUBSCRIBE", "old"}));
  client.read_reply();
  const Words too_much{"SETRANGE", "large", std::to_string(kLimit), "x"};

  CHECK(
      client.transact({{"PUBLISH", "news", "lost"}, {"UNSUBSCRIBE"}, {"SUBSCRIBE", "new"}, too_much}).text ==
      Starts{"-EXECABORT"});
  const Words script{"EVAL", "redis.call('PUBLISH', 'news', 'lost') redis.call(unpack(ARGV))", "0"};
  CHECK(client.call(script + too_much) == Starts{"-OOM"});

  CHECK(client.call({"PUBSUB", "NUMSUB", "old", "new"}) == "[old, :1, new, :0]");
  CHECK(client.call({"PUBLISH", "news", "kept"}) == ":1");
  CHECK(subscriber.read_reply().text == "[message, news, kept]");
}

TEST_CASE("subscriptions count towards the limit, and go with their client") {
  Limited fixture({"--no-journal"}, 32 * kMiB);
  const size_t before = fixture.client.info_number("used_memory");
  {
    Client greedy = fixture.server.connect();
    const auto subscribe = [](size_t i) { return Words{"SUBSCRIBE", numbered(i, 10 * kKiB)}; };
    const size_t accepted = greedy.count_replies(1000, "[subscribe", subscribe);
    CHECK(accepted == 1000);
    CHECK(fixture.client.info_number("used_memory") > before + accepted * 10 * kKiB);
  }
  CHECK(eventually([&] { return fixture.client.info_number("pubsub_channels") == 0; }));
  CHECK(fixture.client.info_number("used_memory") < before + kMiB);
}

TEST_CASE("no message reports a change that the journal did not get") {
  const Shim shim;
  Connected fixture({"--dir", shim.data(), "--fsync", "always"}, shim.environment());
  Client subscriber = subscribed(fixture.server.connect());
  const auto change = [](const std::string& value) {
    return std::vector<Words>{{"SET", "key", value}, {"PUBLISH", "news", value}};
  };
  CHECK(fixture.client.transact(change("safe")).text == "[+OK, :1]");
  CHECK(subscriber.read_reply().text == "[message, news, safe]");

  shim.inject(Fault::FailedSync);
  CHECK_THROWS_AS(fixture.client.transact(change("unsafe")), Disconnected);
  CHECK_THROWS_AS(subscriber.read_reply(), Disconnected);
  fixture.server.stop(SIGKILL);
}

TEST_SUITE_END();

TEST_CASE("unread messages cost a full cache few of its keys") {
  Connected cache({"--no-journal", "--evict", "--maxmemory", "32mb"});
  cache.client.count_replies(
      30'000, "+OK", [](size_t i) { return Words{"SET", std::to_string(i), std::string(1000, 'v')}; });
  const int64_t keys = cache.client.number({"DBSIZE"});
  Client deaf = cache.server.connect();
  deaf.call({"SUBSCRIBE", "c"});
  CHECK(cache.client.count_replies(
            3000, ":", [](size_t) { return Words{"PUBLISH", "c", std::string(10'000, 'm')}; }) == 3000);
  CHECK(cache.client.number({"DBSIZE"}) > keys * 9 / 10);
}

}  // namespace miftah::test
