#include "test/server/replicas.hpp"

#include <poll.h>

#include <csignal>

namespace miftah::test {
namespace {

bool has_reply(const Client& client) {
  pollfd socket{.fd = client.fd(), .events = POLLIN};
  return ::poll(&socket, 1, 0) > 0;
}

}  // namespace

TEST_CASE("a replica has every answered write of every type, hears messages, and refuses writes") {
  Connected primary;
  Connected replica(following(primary));
  await_counting(primary.client);
  Client subscriber = replica.server.connect();
  subscriber.call({"SUBSCRIBE", "news"});
  Client reader = replica.server.connect();
  reader.send(encode({"XREAD", "BLOCK", "0", "STREAMS", "fresh", "0"}));

  for (size_t round = 0; round < 3; ++round) write_all_types(primary.client, round, 400);
  CHECK(primary.call(
            {"EVAL",
             "redis.call('SET', 'undone', 1) redis.call('PUBLISH', 'news', 'undone') return #('x'):rep(2^30)",
             "0"}) == Starts{"-"});
  primary.call({"PUBLISH", "news", "hello"});
  primary.call({"XADD", "fresh", "1-1", "f", "v"});
  CHECK((contents(replica.client) == contents(primary.client)));
  CHECK(subscriber.read_reply().text == "[message, news, hello]");
  CHECK(reader.read_reply().text == "[[fresh, [[1-1, [f, v]]]]]");
  CHECK(replica.call({"SET", "a", "1"}) == Starts{"-READONLY"});
  CHECK(replica.call({"EVAL", "return redis.call('DEL', 'large')", "0"}) == Starts{"-READONLY"});
  CHECK(replica.call({"ROLE"}) == Starts{"[slave, 127.0.0.1"});
  CHECK(primary.call({"WAIT", "1", "0"}) == ":1");
  CHECK(primary.call({"WAIT", "2", "10"}) == ":1");

  primary.call({"SET", "brief", "1", "PX", "50"});
  primary.server.signal(SIGSTOP);
  CHECK(eventually([&] { return replica.call({"GET", "brief"}) == "(nil)"; }));
  primary.server.signal(SIGCONT);
  primary.call({"FLUSHALL"});
  CHECK(replica.call({"DBSIZE"}) == ":0");
  CHECK(replica.client.info("expired_keys") == "0");
}

TEST_CASE("a reply waits for a paused replica, under auto until it stops counting") {
  Connected primary;
  Connected replica(following(primary));
  await_counting(primary.client);
  replica.server.signal(SIGSTOP);
  Client writer = primary.server.connect();
  writer.send(encode({"SET", "a", "1"}));
  REQUIRE(eventually([&] { return contains(primary.call({"INFO", "keyspace"}), "keys=1"); }));
  CHECK(primary.call({"PING"}) == "+PONG");
  CHECK(primary.call({"PUBLISH", "c", "m"}) == ":0");
  CHECK((!has_reply(writer) || contains(primary.server.log(), "no longer counts")));
  CHECK(writer.read_reply().text == "+OK");
  CHECK(primary.server.log() == Has{"no longer counts"});
  replica.server.signal(SIGCONT);
  await_counting(primary.client);
  CHECK(replica.call({"GET", "a"}) == "1");
}

TEST_CASE("under always, no write is answered or taken while a replica is missing") {
  Connected primary({"--no-journal", "--wait-for-replica", "always"});
  CHECK(primary.call({"SET", "a", "0"}) == Starts{"-NOREPLICAS"});
  Connected ineligible(following(primary, {"--no-journal", "--replica-priority", "0"}));
  REQUIRE(eventually([&] { return ineligible.client.info("master_link_status") == "up"; }));
  CHECK(primary.call({"SET", "a", "0"}) == Starts{"-NOREPLICAS"});
  Connected replica(following(primary));
  REQUIRE(eventually([&] { return primary.call({"SET", "a", "1"}) == "+OK"; }));

  replica.server.signal(SIGSTOP);
  Client writer = primary.server.connect();
  CHECK_THROWS_AS(writer.call({"SET", "a", "2"}), Disconnected);
  CHECK(primary.call({"SET", "a", "3"}) == Starts{"-NOREPLICAS"});
  CHECK(primary.call({"EXISTS", "a"}) == ":1");
  replica.server.signal(SIGCONT);
  REQUIRE(eventually([&] { return primary.call({"SET", "a", "4"}) == "+OK"; }));
  CHECK(replica.call({"GET", "a"}) == "4");
}

TEST_CASE("a primary that is made a replica fails its blocked and waiting clients") {
  Connected primary;
  Connected replica(following(primary));
  Connected other;
  await_counting(primary.client);
  Client blocked = primary.server.connect();
  blocked.send(encode({"BLPOP", "q", "0"}));
  Client waiting = primary.server.connect();
  waiting.send(encode({"WAIT", "2", "0"}));
  replica.server.signal(SIGSTOP);
  Client writer = primary.server.connect();
  writer.send(encode({"SET", "a", "1"}));
  REQUIRE(eventually([&] { return contains(primary.call({"INFO", "keyspace"}), "keys=1"); }));
  CHECK(primary.call({"REPLICAOF", "127.0.0.1", std::to_string(other.server.port())}) == "+OK");
  CHECK(blocked.read_reply().text == Starts{"-UNBLOCKED"});
  CHECK(waiting.read_reply().text == Starts{"-UNBLOCKED"});
  if (!contains(primary.server.log(), "no longer counts")) CHECK_THROWS_AS(writer.read_reply(), Disconnected);
  replica.server.signal(SIGCONT);
}

TEST_CASE("a write in the same breath as a demotion is not acknowledged") {
  Connected primary({"--no-journal", "--wait-for-replica", "always"});
  Connected replica(following(primary));
  await_counting(primary.client);
  replica.server.signal(SIGSTOP);
  CHECK_THROWS_AS(primary.client.transact(
                      {{"SET", "a", "1"}, {"REPLICAOF", "127.0.0.1", std::to_string(replica.server.port())}}),
                  Disconnected);
  replica.server.signal(SIGCONT);
}

TEST_CASE("a break, a restart of either side and a failover all resume without a full copy") {
  const TempDir first_dir;
  const TempDir second_dir;
  const Words secret{"MIFTAH_PASSWORD=secret"};
  const auto start = [&](std::optional<Connected>& slot, const Words& flags) {
    slot.emplace(flags, secret);
    slot->call({"AUTH", "secret"});
  };
  std::optional<Connected> first;
  std::optional<Connected> second;
  std::optional<Connected> third;
  start(first, kept_in(first_dir));
  const Words first_flags = kept_in(first_dir) + Words{"--port", std::to_string(first->server.port())};
  const Words second_flags = following(*first, kept_in(second_dir));
  start(second, second_flags);
  start(third, following(*first));
  await_counting(first->client, 2);
  first->call({"CONFIG", "SET", "wait-for-replica", "never"});

  CHECK(first->call({"CLIENT", "KILL", "TYPE", "replica"}) == ":2");
  write_all_types(first->client, 0, 200);
  second->server.stop(SIGKILL);
  write_all_types(first->client, 1, 200);
  start(second, second_flags);
  CHECK(first->call({"WAIT", "2", "0"}) == ":2");
  CHECK(first->client.info("sync_full") == "2");

  first->server.stop(SIGKILL);
  start(first, first_flags);
  await_counting(first->client, 2);
  write_all_types(first->client, 2, 200);
  CHECK(first->client.info("sync_full") == "0");

  first->server.stop(SIGKILL);
  CHECK(second->call({"REPLICAOF", "NO", "ONE"}) == "+OK");
  write_all_types(second->client, 3, 200);
  start(first, first_flags);
  for (Connected* each : {&*first, &*third})
    each->call({"REPLICAOF", "127.0.0.1", std::to_string(second->server.port())});
  await_counting(second->client, 2);
  CHECK(second->client.info("sync_full") == "0");
  CHECK((contents(first->client) == contents(second->client)));
  CHECK((contents(third->client) == contents(second->client)));

  start(second, second_flags);
  CHECK(second->client.info("role") == "master");
}

TEST_CASE("a replica with a journal keeps its data from a primary that comes back empty, until it is told") {
  const TempDir dir;
  std::optional<Connected> primary(std::in_place);
  const std::string port = std::to_string(primary->server.port());
  Connected replica(following(*primary, kept_in(dir)));
  await_counting(primary->client);
  primary->call({"SET", "precious", "1"});
  primary.emplace(Words{"--no-journal", "--port", port});
  await_log(replica.server, "the primary lacks writes");
  CHECK(replica.call({"GET", "precious"}) == "1");
  replica.call({"REPLICAOF", "127.0.0.1", port});
  await_counting(primary->client);
  CHECK(replica.call({"DBSIZE"}) == ":0");
}

}  // namespace miftah::test
