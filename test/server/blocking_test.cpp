#include <doctest/doctest.h>

#include <csignal>
#include <optional>
#include <thread>

#include "test/support/checks.hpp"
#include "test/support/server.hpp"
#include "test/support/temp_dir.hpp"

namespace miftah::test {
namespace {

struct Queues : Connected {
  using Connected::Connected;

  // A new client, once the server has blocked it.
  Client blocked(const Words& command, const std::string& then = "") {
    const size_t before = client.info_number("blocked_clients");
    Client waiter = server.connect();
    waiter.send(encode(command) + then);
    await_blocked(before + 1);
    return waiter;
  }
  void await_blocked(size_t count) {
    REQUIRE(eventually([&] { return client.info_number("blocked_clients") == count; }));
  }
};

}  // namespace

TEST_CASE_FIXTURE(Queues, "elements go to the clients that have waited longest, before any other request") {
  Client first = blocked({"BLPOP", "other", "q", "q", "0"}, encode({"PING"}));
  Client second = blocked({"BRPOP", "q", "0"});
  Client third = blocked({"BLMPOP", "0", "1", "q", "LEFT", "COUNT", "5"});
  client.send(encode({"RPUSH", "q", "a", "b"}) + encode({"LPOP", "q"}));
  CHECK(client.read_reply().text == ":2");
  CHECK(client.read_reply().text == "(nil)");
  CHECK(first.read_reply().text == "[q, a]");
  CHECK(first.read_reply().text == "+PONG");
  CHECK(second.read_reply().text == "[q, b]");
  call({"RPUSH", "q", "c", "d"});
  CHECK(third.read_reply().text == "[q, [c, d]]");
  await_blocked(0);
}

TEST_CASE_FIXTURE(Queues, "a move serves the clients that wait for its target") {
  Client last = blocked({"BLPOP", "c", "0"});
  Client middle = blocked({"BLMOVE", "b", "c", "LEFT", "RIGHT", "0"});
  Client first = blocked({"BRPOPLPUSH", "a", "b", "0"});
  call({"RPUSH", "staged", "job"});
  call({"RENAME", "staged", "a"});
  CHECK(first.read_reply().text == "job");
  CHECK(middle.read_reply().text == "job");
  CHECK(last.read_reply().text == "[c, job]");
  CHECK(call({"DBSIZE"}) == ":0");
}

TEST_CASE_FIXTURE(Queues,
                  "a push that is deleted or undone before its end, or of another type, wakes nobody") {
  Client waiter = blocked({"BLPOP", "q", "0"});
  client.transact({{"RPUSH", "q", "a"}, {"DEL", "q"}});
  call({"EVAL", "redis.call('RPUSH', 'q', 'b') redis.call('LPOP', 'q')", "0"});
  CHECK(call({"EVAL", "redis.call('RPUSH', 'q', 'c') return #('x'):rep(2^30)", "0"}) == Starts{"-"});
  call({"ZADD", "q", "1", "d"});
  call({"FLUSHALL"});
  call({"RPUSH", "q", "e"});
  CHECK(waiter.read_reply().text == "[q, e]");
}

TEST_CASE_FIXTURE(Queues, "an element is not given to a client that has hung up or been killed") {
  std::optional<Client> gone = blocked({"BLPOP", "q", "0"});
  Client killed = server.connect();
  const std::string id = std::to_string(killed.number({"CLIENT", "ID"}));
  killed.send(encode({"BLPOP", "q", "0"}));
  await_blocked(2);
  Client next = blocked({"BLPOP", "q", "0"});

  // The server finds the push before it has heard of the hang-up.
  server.signal(SIGSTOP);
  client.send(encode({"CLIENT", "KILL", "ID", id}) + encode({"RPUSH", "q", "a"}));
  gone.reset();
  server.signal(SIGCONT);
  CHECK(next.read_reply().text == "[q, a]");
  CHECK(client.read_reply().text == ":1");
  CHECK(client.read_reply().text == ":1");
  await_blocked(0);
}

TEST_CASE_FIXTURE(Queues, "no element is lost to a timeout that comes as it arrives") {
  Client waiter = server.connect();
  int64_t taken = 0;
  for (int i = 0; i < 200; ++i) {
    waiter.send(encode({"BLPOP", "q", "0.001"}));
    std::this_thread::sleep_for(std::chrono::microseconds(i * 15));
    call({"RPUSH", "q", "job"});
    taken += waiter.read_reply().text == "[q, job]" ? 1 : 0;
    taken += client.number({"DEL", "q"});
  }
  CHECK(taken == 200);
  CHECK(waiter.call({"BZPOPMIN", "z", "0.01"}) == "(nil)");
}

TEST_CASE_FIXTURE(Queues, "a hang-up is noticed behind a long pipeline") {
  blocked({"BLPOP", "q", "0"}, encode({"SET", "k", std::string(4 * kMiB, 'v')}));
  await_blocked(0);
  CHECK(call({"DBSIZE"}) == ":0");
}

TEST_CASE_FIXTURE(Queues, "a wait that has been ended takes nothing") {
  Client waiter = server.connect();
  const std::string id = std::to_string(waiter.number({"CLIENT", "ID"}));
  waiter.send(encode({"BLPOP", "q", "0"}));
  await_blocked(1);
  client.send(encode({"CLIENT", "UNBLOCK", id, "ERROR"}) + encode({"RPUSH", "q", "a"}));
  CHECK(waiter.read_reply().text == Starts{"-UNBLOCKED"});
  CHECK(waiter.call({"LLEN", "q"}) == ":1");
}

TEST_CASE_FIXTURE(Queues, "every reader of a stream gets what was added after it began to wait") {
  call({"XADD", "s", "1-1", "old", "1"});
  Client one = blocked({"XREAD", "BLOCK", "0", "STREAMS", "t", "s", "$", "$"});
  Client later = blocked({"XREAD", "BLOCK", "0", "STREAMS", "s", "5"});
  Client two = blocked({"XREAD", "BLOCK", "0", "STREAMS", "s", "1-1"});
  call({"XADD", "s", "2-1", "new", "2"});
  CHECK(one.read_reply().text == "[[s, [[2-1, [new, 2]]]]]");
  CHECK(two.read_reply().text == "[[s, [[2-1, [new, 2]]]]]");
  call({"XADD", "s", "6-1", "new", "3"});
  CHECK(later.read_reply().text == "[[s, [[6-1, [new, 3]]]]]");
}

TEST_CASE("blocked clients get large elements in a full cache, and survive those that stall") {
  Queues cache({"--no-journal", "--evict", "--maxmemory", "32mb"});
  Client waiter = cache.blocked({"BLPOP", "q", "0"}, encode({"ECHO", std::string(20'000, 'e')}));
  cache.client.count_replies(
      30'000, "+OK", [](size_t i) { return Words{"SET", std::to_string(i), std::string(1000, 'v')}; });
  const std::string job(5 * kMiB, 'j');
  CHECK(cache.call({"RPUSH", "q", job}) == ":1");
  CHECK((waiter.read_reply().text == "[q, " + job + "]"));
  CHECK(waiter.read_reply().text.size() == 20'000);
}

TEST_CASE("a pop that a blocked client has seen stays popped after a kill") {
  const TempDir dir;
  const Words flags{"--dir", dir.path().string()};
  {
    Queues first(flags);
    Client waiter = first.blocked({"BLMOVE", "q", "taken", "LEFT", "LEFT", "0"});
    first.client.send(encode({"RPUSH", "q", "a", "b"}));
    CHECK(waiter.read_reply().text == "a");
    first.server.stop(SIGKILL);
  }
  Connected second(flags);
  CHECK(second.call({"LRANGE", "q", "0", "-1"}) == "[b]");
  CHECK(second.call({"LRANGE", "taken", "0", "-1"}) == "[a]");
}

}  // namespace miftah::test
