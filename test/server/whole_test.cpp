// What is refused for lack of memory has not happened at all.

#include <csignal>

#include "test/server/limited.hpp"

namespace miftah::test {
namespace {

// Makes a transaction fail at its last step, after all the rest has run.
std::vector<Words> doomed(std::vector<Words> commands) {
  commands.push_back({"SETRANGE", "huge", std::to_string(kLimit), "x"});
  return commands;
}

}  // namespace

TEST_SUITE_BEGIN("whole or nothing");

TEST_CASE("a full store does not lose a key that a transaction deletes and sets again") {
  Limited full({"--no-journal"}, 32 * kMiB);
  // It shares its page, so that deleting it frees none.
  const std::string before(200, 'a');
  REQUIRE(full.call({"MSET", "a", before, "b", before}) == "+OK");
  full.fill(1000);
  full.fill(1);
  const std::string reply = full.client.transact({{"DEL", "a"}, {"SET", "a", "x"}}).text;
  const bool refused = reply == aborted(kStoreFull);
  if (!refused) CHECK(reply == "[:1, +OK]");
  CHECK(full.call({"GET", "a"}) == (refused ? before : "x"));
}

TEST_CASE("a full store does not delete values that it could not send in the same transaction") {
  constexpr size_t kKeys = 1200;
  Limited full({"--no-journal"}, 64 * kMiB);
  const std::string value(10'000, 'm');
  REQUIRE(full.call(with_keys({"MSET"}, "m", kKeys, value)) == "+OK");
  full.fill(10'000);
  // The reply is larger than the eighth of the limit that keys leave free.
  const Reply reply = full.client.transact({with_keys({"MGET"}, "m", kKeys), with_keys({"DEL"}, "m", kKeys)});
  CHECK(start_of(reply) == aborted(kBuffersFull));
  CHECK(full.client.count_replies(kKeys, value, [](size_t i) { return Words{"GET", 'm' + key(i)}; }) ==
        kKeys);
}

TEST_CASE_FIXTURE(Limited, "GETDEL delivers the large value that it deletes, beside stalled uploads") {
  const std::string value(12 * kMiB, 'v');
  REQUIRE(call({"SET", "k", value}) == "+OK");
  const auto holders = stall(5, start_of_set(8 * kMiB, 5 * kMiB));
  const Reply reply = client.call_for_reply({"GETDEL", "k"});
  CHECK_MESSAGE((reply.text == value), start_of(reply));
  CHECK(call({"EXISTS", "k"}) == ":0");
}

TEST_CASE_FIXTURE(Limited, "a refused transaction leaves every value and deadline as it was") {
  for (const size_t size : {size_t{10}, size_t{5000}, 200 * kKiB}) {
    const std::string value(size, 'v');
    const std::string other(size, 'w');
    REQUIRE(call({"MSET", "lasting", value, "counter", "7"}) == "+OK");
    REQUIRE(call({"SET", "timed", value, "PXAT", "7258118400000"}) == "+OK");

    std::vector<Words> so_far;
    for (const Words& command : std::vector<Words>{{"SETRANGE", "lasting", "3", "patch"},
                                                   {"SET", "timed", other},
                                                   {"APPEND", "lasting", other},
                                                   {"INCRBY", "counter", "1000000"},
                                                   {"EXPIRE", "lasting", "1000"},
                                                   {"GETEX", "timed", "PERSIST"},
                                                   {"RENAME", "lasting", "timed"},
                                                   {"GETDEL", "timed"},
                                                   {"PEXPIREAT", "counter", "1"},
                                                   {"FLUSHDB"},
                                                   with_keys({"MSET"}, "new", 5000, "v"),
                                                   {"FLUSHALL"}}) {
      so_far.push_back(command);
      for (const std::vector<Words>& commands : {std::vector<Words>{command}, so_far}) {
        INFO(commands.size(), " commands that end with ", command[0], ", on values of ", size, " bytes");
        REQUIRE(start_of(client.transact(doomed(commands))) == aborted(kCanNeverFit));
        REQUIRE(count_items(client.call_for_reply({"MGET", "lasting", "timed"}), value) == 2);
        REQUIRE(client
                    .transact({{"GET", "counter"},
                               {"TTL", "counter"},
                               {"TTL", "lasting"},
                               {"PEXPIRETIME", "timed"},
                               {"DBSIZE"}})
                    .text == "[7, :-1, :-1, :7258118400000, :3]");
      }
    }
  }
}

TEST_CASE_FIXTURE(Limited, "a refused transaction leaves the connection's database, protocol and name") {
  REQUIRE(call({"SET", "home", "0"}) == "+OK");
  REQUIRE(call({"CLIENT", "SETNAME", "before"}) == "+OK");
  CHECK(client.transact(doomed({{"SELECT", "5"}, {"HELLO", "3"}, {"CLIENT", "SETNAME", "after"}})).text ==
        aborted(kCanNeverFit));
  CHECK(call({"GET", "home"}) == "0");
  CHECK(call({"CLIENT", "GETNAME"}) == "before");
  client.send(encode({"GET", "absent"}));
  CHECK(client.read_line() == "$-1\r");
}

TEST_CASE_FIXTURE(FullCache, "CLIENT KILL in a transaction runs once, and only if the rest succeeds") {
  Client victim = server.connect();
  const Words kill = {"CLIENT", "KILL", "ID", std::to_string(victim.number({"CLIENT", "ID"}))};
  CHECK(client.transact(doomed({kill})).text == aborted(kCanNeverFit));
  CHECK(victim.call({"PING"}) == "+PONG");

  // This write has to have room made for it, so the transaction runs more than once.
  CHECK(client.transact({{"INCR", "runs"}, kill, {"SETRANGE", "large", "9999999", "x"}}).text ==
        "[:1, :1, :10000000]");
  CHECK(victim.read_to_end().empty());
}

TEST_CASE_FIXTURE(Limited, "a refused write does not trip another client's WATCH") {
  REQUIRE(call({"SET", "watched", "1"}) == "+OK");
  Client watcher = server.connect();
  REQUIRE(watcher.call({"WATCH", "watched", "huge"}) == "+OK");
  CHECK(client.transact(doomed({{"INCR", "watched"}, {"FLUSHALL"}})).text == aborted(kCanNeverFit));
  fill(1000);
  CHECK(call({"MSET", "watched", "2", "new", std::string(512 * kKiB, 'v')}) == kStoreFull);
  CHECK(watcher.transact({{"GET", "watched"}}).text == "[1]");
}

TEST_CASE_FIXTURE(Limited, "an error that a command earns by itself undoes nothing of its transaction") {
  CHECK(client.transact({{"SET", "k", "word"}, {"INCR", "k"}, {"APPEND", "k", "s"}}).text ==
        "[+OK, -ERR value is not an integer or out of range, :5]");
  CHECK(call({"GET", "k"}) == "words");
}

TEST_CASE("a large transaction that was undone does not come back after a kill") {
  const TempDir directory;
  const Words flags = {"--dir", directory.path()};
  Limited first(flags);
  REQUIRE(first.call({"MSET", "kept", "1", key(0), "old"}) == "+OK");
  // Far more than the journal buffers, so that some of it reaches the disk before it is undone.
  std::vector<Words> commands = sets("", 5000, std::string(1000, 's'));
  commands.push_back({"DEL", "kept"});
  commands.push_back({"SET", "large", std::string(5 * kMiB, 'L')});
  REQUIRE(start_of(first.client.transact(doomed(commands))) == aborted(kCanNeverFit));

  std::string kept = "1";
  SUBCASE("as the last thing written") {}
  SUBCASE("with a write after it") {
    REQUIRE(first.call({"INCR", "kept"}) == ":2");
    kept = "2";
  }
  first.check_peak();
  first.server.stop(SIGKILL);

  // The second start reads what the first has added behind the undone part.
  for (const char* starts : {":1", ":2"}) {
    Limited restarted(flags);
    CHECK(restarted.call({"INCR", "starts"}) == starts);
    CHECK(restarted.call({"MGET", "kept", key(0)}) == '[' + kept + ", old]");
    CHECK(restarted.client.number({"DBSIZE"}) == 3);
  }
}

TEST_SUITE_END();

}  // namespace miftah::test
