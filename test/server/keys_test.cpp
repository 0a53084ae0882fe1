#include <algorithm>
#include <csignal>
#include <set>

#include "test/server/limited.hpp"

namespace miftah::test {
namespace {

constexpr size_t kKeys = 40'000;

struct ManyKeys : Connected {
  ManyKeys() {
    REQUIRE(client.count_replies(kKeys, "+OK", [](size_t i) { return Words{"SET", "old:" + key(i), "v"}; }) ==
            kKeys);
  }

  // A stopped server finds both requests at once, the lister's first. KEYS is unfinished if it has begun and
  // is still in its client's input.
  void interrupt(Client& lister, const std::string& request, const std::string& after = "") {
    server.signal(SIGSTOP);
    lister.send(request);
    client.send(encode({"CLIENT", "LIST", "ID", "2"}) + after);
    server.signal(SIGCONT);
    const std::string state = client.read_reply().text;
    CHECK(state == Has{" cmd=keys "});
    CHECK(state == Has{" qbuf=" + std::to_string(request.size()) + ' '});
  }

  Client connect_lister() const {
    Client lister = server.connect();
    REQUIRE(lister.number({"CLIENT", "ID"}) == 2);
    return lister;
  }
};

}  // namespace

TEST_SUITE_BEGIN("keys");

TEST_CASE_FIXTURE(ManyKeys,
                  "others are answered while KEYS is unfinished, but its client's next request waits") {
  Client lister = connect_lister();
  interrupt(lister, encode({"KEYS", "*"}) + encode({"PING"}));
  CHECK(lister.read_reply().items.size() == kKeys);
  CHECK(lister.read_reply().text == "+PONG");

  Client line = server.connect();
  const std::string all = line.ask("KEYS *");
  CHECK(all == Starts{"VALUE old:"});
  CHECK(occurrences(all, " old:") == kKeys);
  CHECK(occurrences(all, "VALUE") == 1);
  CHECK(line.ask("KEYS old:" + key(7)) == "VALUE old:" + key(7));
  CHECK(line.ask("KEYS none") == "NOT_FOUND");
  CHECK(call({"KEYS", "none"}) == "[]");

  CHECK(client.transact({{"KEYS", "*"}}).items.at(0).items.size() == kKeys);
  CHECK(client.number({"EVAL", "return #redis.call('KEYS', '*')", "0"}) == kKeys);
}

TEST_CASE_FIXTURE(ManyKeys, "KEYS returns once each key that was there throughout, whatever others write") {
  constexpr size_t kRemoved = 5000;
  std::string writes;
  for (size_t i = 0; i < kRemoved; ++i) {
    writes += encode({"DEL", "old:" + key(i)}) + encode(with_keys({"MSET"}, key(i) + ':', 6, "v"));
  }
  Client lister = connect_lister();
  interrupt(lister, encode({"KEYS", "*"}), writes.substr(0, kKiB));
  client.send(writes.substr(kKiB));

  const Reply listed = lister.read_reply();
  std::set<std::string> names;
  for (const Reply& item : listed.items) names.insert(item.text);
  CHECK(names.size() == listed.items.size());
  size_t lasting = 0;
  for (size_t i = kRemoved; i < kKeys; ++i) lasting += names.count("old:" + key(i));
  CHECK(lasting == kKeys - kRemoved);
}

TEST_CASE_FIXTURE(ManyKeys, "a client that leaves during KEYS leaves nothing behind") {
  const size_t before = client.info_number("mem_clients_normal");
  {
    Client lister = connect_lister();
    interrupt(lister, encode({"KEYS", "*"}));
    SUBCASE("by a reset") {
      lister.reset_on_close();
    }
    SUBCASE("by being killed") {
      CHECK(client.number({"CLIENT", "KILL", "ID", "2"}) == 1);
    }
    SUBCASE("after its reply, if it has only stopped sending") {
      lister.finish_sending();
      CHECK(lister.read_reply().items.size() == kKeys);
    }
  }
  CHECK(eventually([&] { return client.info_number("connected_clients") == 1; }));
  CHECK(client.info_number("mem_clients_normal") < before + 16 * kKiB);
}

TEST_CASE_FIXTURE(Limited, "KEYS is refused if its reply outgrows the memory, and the client carries on") {
  const std::string prefix(2000, 'k');
  const auto set = [&](size_t i) { return Words{"SET", prefix + key(i), "v"}; };
  REQUIRE(client.count_replies(limit / prefix.size(), "-OOM", set) > 0);
  CHECK(call({"KEYS", "*"}) == Starts{"-OOM"});
  CHECK(call({"KEYS", "none"}) == "[]");
}

TEST_SUITE_END();

}  // namespace miftah::test
