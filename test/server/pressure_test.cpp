// What happens when keys, requests, replies and scripts compete for the last of the memory.

#include "test/server/limited.hpp"

namespace miftah::test {

TEST_SUITE_BEGIN("memory");

TEST_CASE_FIXTURE(Limited, "a large value that is read and replaced at once arrives whole") {
  const std::string first(15 * kMiB, 'a');
  const std::string second(15 * kMiB, 'b');
  REQUIRE(call({"SET", "k", first}) == "+OK");
  CHECK((call({"GETSET", "k", second}) == first));
  CHECK((call({"GETDEL", "k"}) == second));
}

TEST_CASE_FIXTURE(Limited, "a transaction is not refused for memory that stalled clients hold") {
  const auto holders = stall(8, "ECHO " + std::string(4 * kMiB, 'x'));
  std::vector<Words> commands;
  commands.reserve(7);
  for (size_t i = 0; i < 7; ++i) commands.push_back({"SETRANGE", key(i), "4000000", "x"});
  const Reply reply = client.transact(commands);
  CHECK_MESSAGE(count_items(reply, ":4000001") == 7, reply.text);
}

TEST_CASE_FIXTURE(Limited, "a script and its writes do not spend the same memory") {
  for (const char* script :
       {"local t = {} for i = 1, 30 do t[i] = ('x'):rep(2^20) .. i redis.call('setrange', i, 2^20, 'x') end",
        "local s = ('x'):rep(11e6) return redis.call('mset', 1, s, 2, s, 3, s)"}) {
    INFO(std::string(script));
    CHECK(call({"EVAL", script, "0"}) == Starts{"-OOM "});
    CHECK(call({"DBSIZE"}) == ":0");
  }
  const std::string error = call({"EVAL", "error(('x'):rep(8 * 2^20), 0)", "0"});
  REQUIRE(error.size() < 8 * kKiB);
  CHECK(error == Starts{"-ERR xxxxxxxx"});
}

TEST_CASE_FIXTURE(Limited,
                  "a transaction that will not fit changes nothing, and one that only overwrites runs") {
  REQUIRE(call({"SET", "a", "1"}) == "+OK");
  fill(1000);
  CHECK(client.transact({{"DEL", "a"}, {"SETRANGE", "b", "1000000", "x"}}).text == aborted(kStoreFull));
  const std::string value(1000, 'w');
  CHECK(client.transact({{"INCR", "a"}, {"MSET", key(0), value, key(1), value}}).text == "[:2, +OK]");
}

TEST_CASE_FIXTURE(Evicting, "a reply that can never fit is refused, and costs no key and no client") {
  REQUIRE(call({"SET", "k", std::string(10'000, 'v')}) == "+OK");
  write(kLimit / 2, 1000);
  const auto paused = stall(60, encode({"MULTI"}) + encode({"SET", "t", std::string(50'000, 'v')}));
  CHECK(call(Words{"MGET"} + Words(8000, "k")) == kBuffersFull);
  CHECK(client.info("evicted_clients") == "0");
  // Nor does it leave a buffer behind.
  CHECK(call({"SET", "large", std::string(6 * kMiB, 'v')}) == "+OK");
  CHECK(client.info("evicted_keys") == "0");
}

TEST_CASE_FIXTURE(FullCache, "a burst of clients that never read takes at most half of the limit from keys") {
  REQUIRE(call({"SET", "hot", std::string(10'000, 'v')}) == "+OK");
  std::list<Client> deaf;
  while (deaf.size() < 200) deaf.push_back(connect_unbuffered());
  const std::string requests = repeat(encode(Words{"MGET"} + Words(20, "hot")), 100);
  for (Client& one : deaf) one.send(requests);
  REQUIRE(eventually([&] {
    REQUIRE(call({"EVAL", "return #('x'):rep(50000)", "0"}) == ":50000");
    return client.info_number("evicted_clients") > 0;
  }));
  // The program keeps a sixth of this limit, which leaves a third less the keys' own overhead.
  CHECK(client.info_number("used_memory_dataset") > kLimit / 4);
}

TEST_CASE_FIXTURE(Limited, "a script runs although small unfinished requests hold all the spare memory") {
  fill(1000);
  const auto holders = stall(500, "ECHO " + std::string(15'000, 'x'));
  CHECK(call({"EVAL", "return #('x'):rep(50000)", "0"}) == ":50000");
}

TEST_CASE("hoarders of every kind are dropped, and a client with half a short line is not") {
  Limited limited({"--no-journal"}, 32 * kMiB);
  const std::string value(kMiB, 'v');
  REQUIRE(limited.call({"MSET", "big", value, "small", std::string(8 * kKiB, 'v')}) == "+OK");
  Client modest = limited.server.connect();
  modest.send("SET modest unfin");

  std::list<Client> hoarders;
  for (const std::string& hoard : {encode(Words{"MGET"} + Words(1000, "small")),
                                   encode({"MULTI"}) + repeat(encode({"SET", "k", value}), 8),
                                   start_of_set(9'000'000, 8 * kMiB), "SET k " + repeat(value, 8)}) {
    hoarders.splice(hoarders.end(), limited.stall(3, hoard));
  }
  CHECK((limited.call({"GET", "big"}) == value));
  CHECK(limited.call({"SETRANGE", "room", "13999999", "x"}) == ":14000000");
  CHECK(limited.server.log() == Has{"client buffers are out of memory"});
  CHECK(modest.ask("ished") == "OK");
}

TEST_CASE_FIXTURE(Evicting, "a client that never reads is charged for the old values that its reply holds") {
  REQUIRE(call(with_keys({"MSET"}, "m", 1000, std::string(16 * kKiB, 'a'))) == "+OK");
  Client deaf = connect_unbuffered();
  deaf.send(encode(with_keys({"MGET"}, "m", 1000)));
  REQUIRE(deaf.read_line() == "*1000\r");
  for (const Words& set : sets("m", 1000, std::string(16 * kKiB, 'b'))) REQUIRE(call(set) == "+OK");
  CHECK(client.info_number("mem_clients_normal") > 15 * kMiB);

  std::this_thread::sleep_for(kLongEnoughToStall);
  CHECK(call({"SET", "large", std::string(12 * kMiB, 'v')}) == "+OK");
  CHECK(client.info("evicted_clients") == "1");
  CHECK(client.info("evicted_keys") == "0");
}

TEST_CASE("an unread reply of a large value stays within the limit, and does not change with its key") {
  Limited owner({"--no-journal"}, 32 * kMiB);
  const auto version = [](size_t i) { return std::string(2 * kMiB, 'v').replace(0, i, i, 'w'); };
  REQUIRE(owner.call({"SET", "big", version(0)}) == "+OK");
  std::vector<Client> readers;
  for (size_t i = 0; i < 16; ++i) {
    readers.push_back(owner.connect_unbuffered());
    readers[i].send(encode(Words{"MGET"} + Words(4, "big")));
    REQUIRE(readers[i].read_line() == "*4\r");
    REQUIRE(owner.call({"SETRANGE", "big", std::to_string(i), "w"}) == ":2097152");
  }
  REQUIRE(owner.call({"FLUSHALL"}) == "+OK");

  size_t dropped = 0;
  for (size_t i = 0; i < readers.size(); ++i) {
    try {
      for (int copy = 0; copy < 4; ++copy) {
        const std::string value = readers[i].read_reply().text;
        REQUIRE((value == version(i)));
      }
    } catch (const Disconnected&) {
      ++dropped;
    }
  }
  CHECK(dropped > 0);
  CHECK(dropped < readers.size());
  CHECK(owner.client.info_number("evicted_clients") == dropped);
}

TEST_CASE_FIXTURE(FullCache, "a slow reader is not taken for a stalled one while others want its memory") {
  const std::string value(10'000, 'v');
  const size_t copies = kPromised / (value.size() + 20);
  REQUIRE(call({"SET", "k", value}) == "+OK");
  Client slow = server.connect();
  slow.send(encode(Words{"MGET"} + Words(copies, "k")));
  REQUIRE(slow.read_line() == '*' + std::to_string(copies) + '\r');
  auto reading = std::async(std::launch::async, [&] {
    size_t right = 0;
    for (auto spent = 0ms; right < copies && slow.read_reply().text == value; spent += 20ms, ++right) {
      if (spent < kLongEnoughToStall) std::this_thread::sleep_for(20ms);
    }
    return right;
  });
  do {
    REQUIRE(call({"SET", "rival", std::string(kPromised - 100, 'r')}) == "+OK");
  } while (reading.wait_for(200ms) == std::future_status::timeout);
  CHECK(reading.get() == copies);
}

TEST_CASE("a client that has not given the password holds little memory") {
  Limited connected({"--no-journal"}, 1024 * kMiB, {"MIFTAH_PASSWORD=secret"});
  REQUIRE(connected.call({"AUTH", "secret"}) == "+OK");
  const auto stranger = connected.stall(1, repeat("PING\n", 8 * kMiB));
  CHECK(connected.client.info_number("mem_clients_normal") < 3 * kMiB);
}

TEST_SUITE_END();

}  // namespace miftah::test
