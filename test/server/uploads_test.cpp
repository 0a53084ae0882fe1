// What large writes that are still arriving may cost the keys and the other clients.

#include "test/server/limited.hpp"

namespace miftah::test {
namespace {

// Enough of a large value for the server to see that it is one.
constexpr size_t kLargeStart = 17 * kKiB;

}  // namespace

TEST_SUITE_BEGIN("memory");

TEST_CASE_FIXTURE(Limited, "stalled uploads leave no more unread in the kernel than the limit allows") {
  const auto holders = stall(100, start_of_set(8 * kMiB, 3 * kMiB / 2));
  const auto unread = [&] {
    size_t total = 0;
    for (const Words& socket : sockets_on(server.port()))
      total += std::stoul(socket[4].substr(9), nullptr, 16);
    return total;
  };
  CHECK(eventually([&] { return unread() < kLimit; }));
}

TEST_CASE_FIXTURE(Limited,
                  "a value that there is no room to receive gets the cause, and the connection carries on") {
  const auto replies = [&](size_t size) {
    Client writer = server.connect();
    writer.send(encode({"SET", "k", std::string(size, 'x')}) + encode({"PING"}));
    writer.finish_sending();
    return writer.read_to_end();
  };
  CHECK(replies(kLimit) == std::string(kCanNeverFit) + "\r\n+PONG\r\n");
  CHECK(server.connect().ask("SET k " + std::string(kLimit, 'x')) ==
        Starts{"ERROR OOM the value is too large"});
  fill(1000);
  CHECK(replies(kLimit / 4) == std::string(kStoreFull) + "\r\n+PONG\r\n");
  CHECK(call({"EXISTS", "k"}) == ":0");
}

TEST_CASE_FIXTURE(Evicting, "stalled uploads give way before any key") {
  write(kLimit / 4, 1000);
  const auto large = stall(1, start_of_set(12 * kMiB, 11 * kMiB));
  const auto small = stall(100, start_of_set(200'000, 50'000));
  std::this_thread::sleep_for(kLongEnoughToStall);
  // This much fits only in the memory that they hold.
  CHECK(write(18'000'000, 1000) == 18'000'000);
  CHECK(client.info("evicted_keys") == "0");
  CHECK(client.info_number("evicted_clients") > 0);
  CHECK(server.log() == Has{"client buffers are out of memory"});
}

TEST_CASE_FIXTURE(FullCache, "many uploads that have gone silent give way to a larger one") {
  const auto holders = stall(60, start_of_set(kMiB, kMiB - kKiB));
  CHECK(call({"SET", "k", std::string(8 * kMiB, 'v')}) == "+OK");
}

TEST_CASE_FIXTURE(Evicting, "a value that is only announced costs no key and no client") {
  const auto holders = stall(11, start_of_set(8 * kMiB, kLargeStart));
  write(kLimit / 2, 1000);
  CHECK(client.info("evicted_keys") == "0");
  CHECK(client.info("evicted_clients") == "0");
}

TEST_CASE_FIXTURE(Evicting, "a small transaction costs no more for coming after a large upload") {
  REQUIRE(call({"SET", "k", std::string(15 * kMiB, 'v')}) == "+OK");
  REQUIRE(call({"DEL", "k"}) == ":1");
  Client other = server.connect();
  REQUIRE(other.call({"MULTI"}) == "+OK");
  for (int i = 0; i < 2; ++i) REQUIRE(other.call({"SET", "k", std::string(40'000, 'v')}) == "+QUEUED");
  write(kLimit / 8 * 5, 1000);
  CHECK(client.info("evicted_keys") == "0");
  CHECK(other.call({"EXEC"}) == "[+OK, +OK]");
}

TEST_CASE_FIXTURE(FullCache, "a full cache takes large writes that together exceed its limit") {
  const std::string value(kPromised - 100, 'x');
  at_once(4, [&](size_t writer) { CHECK(server.connect().call({"SET", key(writer), value}) == "+OK"); });
}

TEST_CASE_FIXTURE(FullCache, "a full cache drops none of several clients that pipeline large writes") {
  constexpr size_t kWrites = 16;
  const std::string value(kMiB, 'v');
  at_once(8, [&](size_t writer) {
    Client own = server.connect();
    for (size_t i = 0; i < kWrites; ++i) own.send(encode({"SET", key(writer * kWrites + i), value}));
    for (size_t i = 0; i < kWrites; ++i) CHECK(own.read_reply().text == "+OK");
  });
  CHECK(client.info("evicted_clients") == "0");
}

TEST_CASE_FIXTURE(FullCache, "a slow upload is not taken for a stalled one, and others carry on beside it") {
  Client slow = server.connect();
  slow.send("SET upload " + std::string(kLimit / 3, 'u'));
  auto upload = std::async(std::launch::async, [&] {
    for (auto spent = 0ms; spent < kLongEnoughToStall; spent += 20ms) {
      slow.send(std::string(4 * kKiB, 'u'));
      std::this_thread::sleep_for(20ms);
    }
    return slow.ask("");
  });

  Client newcomer = server.connect();
  do {
    REQUIRE(write(2'000'000, 1000) == 2'000'000);
    const std::string last = key(next_key - 1);
    CHECK(newcomer.call({"ECHO", std::string(200 * kKiB, 'e')}).size() == 200 * kKiB);
    CHECK(newcomer.call_for_reply(Words{"MGET"} + Words(400, last)).items.size() == 400);
    CHECK(newcomer.call({"EVAL", "return #redis.call('get', KEYS[1]):rep(50)", "1", last}) == ":50000");
  } while (upload.wait_for(100ms) == std::future_status::timeout);
  CHECK(upload.get() == "OK");
}

TEST_SUITE_END();

}  // namespace miftah::test
