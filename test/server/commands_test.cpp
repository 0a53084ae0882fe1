#include <set>

#include "test/support/checks.hpp"
#include "test/support/server.hpp"

namespace miftah::test {
namespace {

constexpr const char* kMost = "9223372036854775807";
constexpr const char* kLeast = "-9223372036854775808";
constexpr const char* kPastMost = "9223372036854775808";

void check_errors(Client& client, const std::string& error, const std::vector<Words>& commands) {
  for (const Words& command : commands) {
    INFO(encode(command).substr(0, 100));
    CHECK(client.call(command) == Starts{error});
  }
}

}  // namespace

TEST_SUITE_BEGIN("commands");

TEST_CASE_FIXTURE(Connected,
                  "a deadline, counter or offset at the ends of 64 bits is an error that changes nothing") {
  REQUIRE(call({"MSET", "k", "1", "most", kMost, "least", kLeast}) == "+OK");
  check_errors(client, "-ERR invalid expire time",
               {{"EXPIRE", "k", kMost},
                {"EXPIRE", "k", kLeast},
                {"PEXPIRE", "k", kMost},
                {"EXPIREAT", "k", kMost},
                {"SET", "k", "v", "EX", kMost},
                {"SET", "k", "v", "PX", kMost},
                {"SET", "k", "v", "EXAT", kMost},
                {"SETEX", "k", kMost, "v"},
                {"PSETEX", "k", kLeast, "v"},
                {"GETEX", "k", "EX", kMost}});
  check_errors(
      client, "-ERR value is not an integer",
      {{"PEXPIREAT", "k", kPastMost}, {"INCRBY", "new", kPastMost}, {"GETRANGE", "k", "0", kPastMost}});
  check_errors(client, "-ERR increment or decrement would overflow",
               {{"INCR", "most"}, {"DECR", "least"}, {"INCRBY", "k", kMost}});
  check_errors(client, "-ERR decrement would overflow", {{"DECRBY", "new", kLeast}});
  check_errors(client, "-ERR increment would produce NaN or Infinity", {{"INCRBYFLOAT", "k", "inf"}});
  check_errors(client, "-ERR string exceeds maximum allowed size", {{"SETRANGE", "k", kMost, "v"}});
  check_errors(client, "-ERR offset is out of range", {{"SETRANGE", "new", kLeast, "v"}});
  check_errors(client, "-ERR value is out of range", {{"SELECT", kMost}});
  CHECK(call({"MGET", "k", "most", "least", "new"}) ==
        std::string("[1, ") + kMost + ", " + kLeast + ", (nil)]");
  CHECK(call({"TTL", "k"}) == ":-1");
  CHECK(call({"GETRANGE", "k", kLeast, kMost}) == "1");
}

TEST_CASE_FIXTURE(Connected, "no command makes a key or a value larger than its limit") {
  const std::string too_long(65'536, 'k');
  REQUIRE(client.number({"SETRANGE", "full", std::to_string(64 * kMiB - 1), "v"}) == 64 * kMiB);
  check_errors(client, "-ERR string exceeds maximum allowed size",
               {{"APPEND", "full", "v"}, {"SETRANGE", "new", std::to_string(64 * kMiB), "v"}});
  check_errors(client, "-ERR key is too long",
               {{"SET", too_long, "v"},
                {"INCR", too_long},
                {"MSET", "new", "v", too_long, "v"},
                {"RENAME", "full", too_long}});
  CHECK(server.connect().call({"SET", "new", std::string(64 * kMiB + 1, 'v')}) ==
        Starts{"-ERR Protocol error: invalid bulk length"});
  CHECK(call({"KEYS", "*"}) == "[full]");
  CHECK(client.number({"STRLEN", "full"}) == 64 * kMiB);
}

TEST_CASE_FIXTURE(Connected, "a RESP request may have 1,048,576 arguments, but not over 128 MiB") {
  REQUIRE(call({"SET", "k", "v"}) == "+OK");
  client.send("*1048576\r\n$6\r\nEXISTS\r\n" + repeat("$1\r\nk\r\n", 1'048'575));
  CHECK(client.read_reply().text == ":1048575");

  const std::string pair = "$1\r\nk\r\n$1048576\r\n" + std::string(kMiB, 'v') + "\r\n";
  client.send("*259\r\n$4\r\nMSET\r\n");
  for (int i = 0; i < 129; ++i) client.send(pair);
  CHECK(client.read_reply().text == Starts{"-ERR Protocol error"});
  CHECK(server.connect().ask("GET k") == "VALUE v");
}

TEST_CASE("EXEC aborts when a watched key has expired, or was evicted, changed or flushed") {
  const Server server({"--no-journal", "--maxmemory", "16mb", "--evict"});
  Client watcher = server.connect();
  Client other = server.connect();
  // One write, so that the key cannot expire before it is watched.
  const auto watch = [&](const char* milliseconds) {
    watcher.send(encode({"SET", "k", "v", "PX", milliseconds}) + encode({"WATCH", "k"}));
    REQUIRE(watcher.read_reply().text == "+OK");
    REQUIRE(watcher.read_reply().text == "+OK");
  };
  SUBCASE("expired") {
    watch("300");
    std::this_thread::sleep_for(310ms);
  }
  SUBCASE("evicted") {
    watch("1000000");
    const std::string value(4 * kKiB, 'v');
    other.count_replies(30'000, "+OK", [&](size_t i) { return Words{"SET", key(i), value}; });
    REQUIRE(other.number({"EXISTS", "k"}) == 0);
  }
  SUBCASE("changed") {
    watch("1000000");
    REQUIRE(other.ask("SET k v") == "OK");
  }
  SUBCASE("flushed") {
    watch("1000000");
    REQUIRE(other.call({"FLUSHALL"}) == "+OK");
  }
  REQUIRE(watcher.call({"MULTI"}) == "+OK");
  REQUIRE(watcher.call({"SET", "outcome", "ran"}) == "+QUEUED");
  CHECK(watcher.call({"EXEC"}) == "(nil)");
  CHECK(watcher.number({"EXISTS", "outcome"}) == 0);
}

TEST_CASE_FIXTURE(Connected, "a glob with many stars against a long key comes to an end") {
  REQUIRE(call({"SET", std::string(20'000, 'a'), "v"}) == "+OK");
  CHECK(call({"KEYS", repeat("a*", 200) + 'b'}) == "[]");
  CHECK(call({"SCAN", "0", "MATCH", repeat("*[a-c]?", 200) + 'b', "COUNT", "1000"}) == "[0, []]");
  CHECK(client.call_for_reply({"KEYS", repeat("*a", 200)}).items.size() == 1);
}

TEST_CASE_FIXTURE(Connected, "SCAN returns every stable key while the table grows and shrinks") {
  constexpr size_t kStable = 5000;
  constexpr size_t kChurn = 10'000;
  client.count_replies(kStable, "+OK", [](size_t i) { return Words{"SET", "stable:" + key(i), "v"}; });

  std::set<std::string> seen;
  std::string cursor = "0";
  size_t step = 0;
  do {
    const Reply page = client.call_for_reply({"SCAN", cursor, "MATCH", "stable:*", "COUNT", "300"});
    cursor = page.items.at(0).text;
    REQUIRE(std::stoull(cursor) < (1ULL << 53));
    for (const Reply& found : page.items.at(1).items) seen.insert(found.text);
    // Ten steps add keys, and the next ten delete them.
    if (step < 20) {
      const auto churn = [&](size_t i) {
        const std::string name = key(step % 10 * kChurn + i);
        return step < 10 ? Words{"SET", name, "v"} : Words{"DEL", name};
      };
      REQUIRE(client.count_replies(kChurn, step < 10 ? "+OK" : ":1", churn) == kChurn);
    }
    REQUIRE(++step < 100'000);
  } while (cursor != "0");
  CHECK(step > 10);
  CHECK(seen.size() == kStable);
}

TEST_CASE_FIXTURE(Connected, "INFO names the server and counts what happened") {
  CHECK(client.info("redis_version") == "7.2.4");
  CHECK(client.info("server_name") == "miftah");
  CHECK(client.info("blocked_clients") == "0");
  CHECK(client.info("loading") == "0");
  CHECK(client.info_number("uptime_in_seconds") < 600);
  CHECK(call({"INFO", "clients"}) == Starts{"# Clients\r\n"});
  CHECK_FALSE(contains(call({"INFO", "clients"}), "# Memory"));

  Client other = server.connect();
  other.send("SET k v\nSETEX due 1000 v\nGET k\nGET k\nGET absent\n");
  for (int i = 0; i < 5; ++i) other.read_line();
  REQUIRE(call({"SELECT", "15"}) == "+OK");
  REQUIRE(call({"MSET", "a", "1", "b", "2", "c", "3"}) == "+OK");
  REQUIRE(call({"SET", "brief", "v", "PX", "1"}) == "+OK");

  CHECK(eventually([&] { return client.info("expired_keys") == "1"; }));
  CHECK(client.info("connected_clients") == "2");
  CHECK(client.info("total_connections_received") == "2");
  CHECK(client.info("keyspace_hits") == "2");
  CHECK(client.info("keyspace_misses") == "1");
  CHECK(client.info("evicted_keys") == "0");
  CHECK(client.info("db0") == Starts{"keys=2,expires=1"});
  CHECK(client.info("db15") == Starts{"keys=3,expires=0"});
  CHECK_FALSE(contains(call({"INFO"}), "db1:"));

  const size_t commands = client.info_number("total_commands_processed");
  REQUIRE(other.ask("PING") == "VALUE PONG");
  CHECK(client.info_number("total_commands_processed") == commands + 2);
}

TEST_CASE_FIXTURE(Connected, "INFO's traffic and memory follow a large value") {
  const auto growth = [&](const std::string& field, const Words& command) {
    const size_t before = client.info_number(field);
    REQUIRE_FALSE(call(command).starts_with('-'));
    return static_cast<double>(client.info_number(field) - before);
  };
  const std::string value(8 * kMiB, 'v');
  const auto about_the_value = doctest::Approx(8 * kMiB).epsilon(0.01);
  CHECK(growth("total_net_input_bytes", {"SET", "k", value}) == about_the_value);
  CHECK(growth("total_net_output_bytes", {"GET", "k"}) == about_the_value);
  CHECK(growth("used_memory_dataset", {"SET", "other", value}) == doctest::Approx(8 * kMiB).epsilon(0.05));
  CHECK(client.info_number("used_memory") > 2 * value.size());
  const auto reported = static_cast<double>(client.info_number("used_memory_rss"));
  CHECK(reported == doctest::Approx(static_cast<double>(server.resident_bytes())).epsilon(0.1));
}

TEST_CASE_FIXTURE(Connected, "CLIENT lists each connection as it is, and kills the one named") {
  Client other = server.connect();
  const std::string id = std::to_string(other.number({"CLIENT", "ID"}));
  CHECK(':' + id != call({"CLIENT", "ID"}));
  REQUIRE(other.call({"CLIENT", "SETNAME", "worker"}) == "+OK");
  REQUIRE(other.call({"CLIENT", "SETINFO", "LIB-NAME", "suite"}) == "+OK");
  REQUIRE(other.call({"SELECT", "3"}) == "+OK");
  CHECK(other.call({"CLIENT", "SETNAME", "two\nlines"}) == Starts{"-ERR Client names cannot contain"});
  CHECK(other.call({"CLIENT", "GETNAME"}) == "worker");

  const std::string list = call({"CLIENT", "LIST"});
  CHECK(occurrences(list, "\n") == 2);
  const std::string rest = list.substr(list.find("id=" + id + ' '));
  for (const char* field : {" addr=127.0.0.1:", " name=worker", " db=3", " lib-name=suite"}) {
    CHECK(rest.substr(0, rest.find('\n')) == Has{field});
  }

  CHECK(call({"CLIENT", "KILL", "ID", id}) == ":1");
  CHECK(other.read_to_end().empty());
  CHECK(call({"CLIENT", "KILL", "ID", id}) == ":0");
  CHECK(occurrences(call({"CLIENT", "LIST"}), "\n") == 1);
}

TEST_SUITE_END();

}  // namespace miftah::test
