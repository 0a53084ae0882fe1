#include <csignal>

#include "test/server/limited.hpp"

namespace miftah::test {
namespace {

struct Configurable : Connected {
  using Connected::Connected;

  std::string set(const Words& pairs) { return call(Words{"CONFIG", "SET"} + pairs); }
  std::string get(const std::string& name) {
    return client.call_for_reply({"CONFIG", "GET", name}).items.at(1).text;
  }
  // Stores a MiB for every 1024 keys.
  void fill(const std::string& prefix, size_t keys, const Words& options = {}) {
    const std::string value(kKiB, 'v');
    const auto write = [&](size_t i) { return Words{"SET", prefix + key(i), value} + options; };
    REQUIRE(client.count_replies(keys, "+OK", write) == keys);
  }
  bool reaches_limit(size_t bytes) {
    return eventually([&] { return client.info_number("maxmemory") == bytes; });
  }
};

std::string failed(const std::string& name, const std::string& reason) {
  return "-ERR CONFIG SET failed (possibly related to argument '" + name + "') - " + reason;
}

}  // namespace

TEST_SUITE_BEGIN("settings");

TEST_CASE_FIXTURE(Configurable, "CONFIG SET changes all of its settings or none") {
  CHECK(set({"MaxClients", "50", "loglevel", "NOTICE"}) == "+OK");
  CHECK(set({"maxclients", "60", "maxmemory", "1.5gb"}) ==
        failed("maxmemory", "argument must be a memory value"));
  CHECK(set({"maxclients", "60", "MAXCLIENTS", "70"}) == failed("MAXCLIENTS", "duplicate parameter"));
  CHECK(set({"maxclients", "60", "loglevel"}) == "-ERR syntax error");
  CHECK(set({"maxclients", "60", "no\r\npe", "1"}) ==
        "-ERR Unknown option or number of arguments for CONFIG SET - 'no  pe'");
  CHECK(set({"", "1"}) == Starts{"-ERR Unknown option"});
  CHECK(call({"CONFIG", "GET", "maxclients", "log*"}) == "[loglevel, notice, maxclients, 50]");
}

TEST_CASE_FIXTURE(Configurable,
                  "paths and addresses are never set, and what is not offered is refused with a reason") {
  for (const char* name : {"dir", "bind", "port", "unixsocket", "appendonly", "save"}) {
    CHECK(set({name, "1"}) == failed(name, "can't set immutable config"));
  }
  CHECK(set({"appendfsync", "no"}) == Has{"at least once a second"});
  CHECK(set({"appendfsync", "always"}) == Has{"--no-journal"});
  CHECK(set({"maxmemory-policy", "allkeys-lfu"}) == Has{"noeviction, allkeys-lru, volatile-lru"});
  CHECK(set({"maxclients", "4294967295"}) == Has{"try with " + get("maxclients")});
  for (const char* size : {"15mb", "18446744073709551615gb"})
    CHECK(set({"maxmemory", size}) == Has{"from 16mb"});
}

TEST_CASE_FIXTURE(Configurable, "in a transaction CONFIG SET runs last, and its error keeps its place") {
  const std::string before = get("maxclients");
  CHECK(client
            .transact({{"CONFIG", "SET", "maxclients", "9"},
                       {"CONFIG", "SET", "dir", "x"},
                       {"CONFIG", "GET", "maxclients"}})
            .text ==
        "[+OK, " + failed("dir", "can't set immutable config") + ", [maxclients, " + before + "]]");
  CHECK(get("maxclients") == "9");
  CHECK(call({"EVAL", "return redis.call('config', 'set', 'maxclients', '8')", "0"}) == Has{"not allowed"});
}

TEST_CASE("event classes are read back as Valkey writes them") {
  Configurable server({"--no-journal", "--notify-keyspace-events", "Exg"});
  CHECK(server.get("notify-keyspace-events") == "gxE");
  for (const auto& [given, shown] : std::vector<std::pair<std::string, std::string>>{
           {"nmdtexzhsl$EK", "$lshzxetdnKEm"}, {"EKdtexzhsl$g", "AKE"}, {"AKEnm", "AKEm"}, {"", ""}}) {
    CHECK(server.set({"notify-keyspace-events", given}) == "+OK");
    CHECK(server.get("notify-keyspace-events") == shown);
  }
  CHECK(server.set({"notify-keyspace-events", "q"}) == Has{"Invalid event class"});
}

TEST_CASE("limits, the log level and the journal's syncing change while the server runs") {
  Configurable live(Words{});
  CHECK(live.set({"lua-time-limit", "20", "appendfsync", "always", "maxclients", "1"}) == "+OK");
  CHECK(live.get("busy-reply-threshold") == "20");
  CHECK(live.call({"EVAL", "while true do end", "0"}) == Has{"0.02"});
  CHECK(live.call({"SET", "k", "v"}) == "+OK");
  CHECK(live.client.info("journal_fsync") == "always");
  CHECK(live.server.connect().call({"PING"}) == Has{"max number of clients"});
  CHECK(live.set({"loglevel", "nothing"}) == "+OK");
  CHECK(live.server.stop(SIGTERM) == 0);
  CHECK_FALSE(contains(live.server.log(), "stopped"));
}

TEST_CASE_FIXTURE(Configurable, "a new password is asked of new clients only, and is never shown") {
  CHECK(set({"requirepass", "sesame"}) == "+OK");
  CHECK(call({"CONFIG", "GET", "requirepass"}) == "[]");
  Client later = server.connect();
  CHECK(later.call({"GET", "k"}) == Starts{"-NOAUTH"});
  CHECK(later.call({"AUTH", "sesame"}) == "+OK");
  CHECK(set({"requirepass", ""}) == "+OK");
  CHECK(server.connect().call({"GET", "k"}) == "(nil)");
}

TEST_CASE("a server that listens beyond loopback keeps a password, unless it may be anonymous") {
  const Words everywhere = {"--no-journal", "--bind", "0.0.0.0"};
  for (const bool anonymous : {false, true}) {
    Configurable open(anonymous ? everywhere + Words{"--allow-anonymous"} : everywhere,
                      {"MIFTAH_PASSWORD=old"});
    REQUIRE(open.call({"AUTH", "old"}) == "+OK");
    CHECK(open.set({"requirepass", "new"}) == "+OK");
    CHECK(open.set({"requirepass", ""}) == Has{anonymous ? "+OK" : "beyond loopback"});
  }
}

TEST_CASE_FIXTURE(Configurable, "maxmemory takes Redis's units, and 0 restores the default") {
  const std::string initial = get("maxmemory");
  CHECK(set({"maxmemory", "100M"}) == "+OK");
  CHECK(client.info("maxmemory") == "100000000");
  CHECK(set({"maxmemory", "100mb"}) == "+OK");
  CHECK(client.info_number("maxmemory") == 100 * kMiB);
  CHECK(set({"maxmemory", "0"}) == "+OK");
  CHECK(client.info("maxmemory") == initial);
}

TEST_CASE_FIXTURE(Configurable,
                  "a limit below the data needs eviction, and is reached while clients are served") {
  fill("old", 40'000);
  CHECK(set({"maxmemory", "24mb"}) == Has{"lets none of them be evicted"});
  CHECK(set({"maxmemory", "24mb", "maxmemory-policy", "volatile-lru"}) ==
        Has{"lets none of them be evicted"});
  REQUIRE(client.number({"DBSIZE"}) == 40'000);

  const Reply changed =
      client.transact({{"CONFIG", "SET", "maxmemory", "24mb", "maxmemory-policy", "allkeys-lru"}});
  CHECK(changed.text == "[+OK]");
  fill("new", 2'000);
  REQUIRE(reaches_limit(24 * kMiB));
  CHECK(client.number({"DBSIZE"}) > 10'000);
  if (kResidentMemoryIsMeaningful) CHECK(client.info_number("used_memory_rss") <= 24 * kMiB);
}

TEST_CASE_FIXTURE(Configurable, "keys without a deadline hold a lower limit off until they are deleted") {
  fill("kept", 20'000);
  fill("timed", 5'000, {"EX", "1000"});
  CHECK(set({"maxmemory-policy", "volatile-lru", "maxmemory", "16mb"}) == "+OK");
  REQUIRE(eventually([&] { return client.number({"DBSIZE"}) == 20'000; }));
  CHECK(call({"SET", "more", std::string(kMiB, 'v')}) == kStoreFull);
  CHECK(client.number({"STRLEN", "kept" + key(0)}) == kKiB);
  CHECK(call({"FLUSHALL"}) == "+OK");
  CHECK(reaches_limit(16 * kMiB));
}

TEST_SUITE_END();

}  // namespace miftah::test
