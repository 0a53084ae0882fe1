#include <random>

#include "test/server/limited.hpp"
#include "test/support/seed.hpp"

namespace miftah::test {

TEST_SUITE_BEGIN("memory");

TEST_CASE_FIXTURE(Limited, "a full store refuses writes, keeps every key, and still reads and deletes") {
  const std::string large(8 * kMiB, 'L');
  REQUIRE(call({"MSET", "large", large, "small", "1"}) == "+OK");
  fill(1000);
  const int64_t keys = client.number({"DBSIZE"});
  if (kResidentMemoryIsMeaningful) CHECK(keys * 1000 + large.size() > kLimit * 6 / 10);

  const std::string value(512 * kKiB, 'x');
  for (const Words& command : std::vector<Words>{{"SET", "new", value},
                                                 {"SET", "small", value, "EX", "1000"},
                                                 {"GETSET", "small", value},
                                                 {"MSET", "small", "2", "new", value},
                                                 {"APPEND", "small", value},
                                                 {"SETRANGE", "small", "10000000", "x"}}) {
    CHECK_MESSAGE(call(command) == kStoreFull, command[0]);
  }
  CHECK(call({"EVAL", "return redis.call('SET', 'new', ARGV[1])", "0", value}) == kStoreFull);
  CHECK(server.connect().ask("SET new " + value) == Starts{"ERROR OOM command not allowed"});
  CHECK(client.number({"DBSIZE"}) == keys);
  CHECK(call({"GET", "small"}) == "1");
  CHECK(call({"TTL", "small"}) == ":-1");
  CHECK(client.info("evicted_keys") == "0");

  CHECK((call({"GET", "large"}) == large));
  CHECK(call({"DEL", "large"}) == ":1");
  CHECK(call({"SET", "new", value}) == "+OK");
}

TEST_CASE_FIXTURE(Limited, "space freed by small values serves large ones, and the other way round") {
  for (const size_t size : {size_t{60}, 300 * kKiB, size_t{2000}, 20 * kKiB, size_t{200}}) {
    INFO(size);
    const size_t first = next_key;
    fill(size);
    const size_t stored = client.number({"DBSIZE"}) * (size + key(next_key).size());
    CHECK(stored > kLimit / 2);
    // One key in a hundred stays, so that no page is freed merely by emptying.
    client.count_replies(next_key - first, ":",
                         [&](size_t i) { return Words{i % 100 == 0 ? "EXISTS" : "DEL", key(first + i)}; });
    CHECK(write(kLimit / 2, 64 * kKiB) == kLimit / 2);
    REQUIRE(call({"FLUSHALL"}) == "+OK");
    REQUIRE(eventually([&] { return client.info_number("used_memory") < kLimit / 4; }));
  }
}

TEST_CASE_FIXTURE(Evicting, "with --evict no write is refused, whatever the sizes and their order") {
  for (const size_t size : {size_t{100}, kMiB, size_t{700}, 40 * kKiB, 4 * kMiB, size_t{5000}}) {
    INFO(size);
    CHECK(write(kLimit, size) == kLimit / size * size);
    CHECK(client.number({"STRLEN", key(next_key - 1)}) == size);
  }
  CHECK(client.info_number("evicted_keys") + client.number({"DBSIZE"}) == next_key);
}

TEST_CASE_FIXTURE(Evicting, "the limit holds while large values of many sizes replace each other") {
  INFO(how_to_repeat());
  std::minstd_rand random(seed());
  const auto set = [&](size_t) {
    return Words{"SET", key(random() % 400), std::string(1 + random() % (400 * kKiB), 'v')};
  };
  CHECK(client.count_replies(1500, "+OK", set) == 1500);
  CHECK(call({"SET", "large", std::string(kLimit / 4, 'L')}) == "+OK");
}

TEST_CASE_FIXTURE(Evicting, "a write that can never fit is refused, and evicts nothing") {
  write(kLimit / 2, 1000);
  CHECK(call({"SETRANGE", "huge", std::to_string(kLimit), "x"}) == kCanNeverFit);
  CHECK(client.info("evicted_keys") == "0");
}

TEST_CASE_FIXTURE(Evicting, "a value just too large is refused before anything is evicted to receive it") {
  write(kLimit, 100'000);
  const std::string evicted = client.info("evicted_keys");
  const std::string ending = std::string(kLimit, 'v') + "\r\n";
  // Downwards from a size that is plainly too large, to the first that is taken.
  for (size_t size = kLimit - 8 * kMiB;; size -= kMiB) {
    CAPTURE(size);
    Client writer = server.connect();
    writer.send("*3\r\n$3\r\nSET\r\n$4\r\nhuge\r\n$" + std::to_string(size) + "\r\n");
    writer.try_send(std::string_view(ending).substr(ending.size() - size - 2));
    const std::string reply = writer.read_reply().text;
    if (reply == "+OK") break;
    REQUIRE(reply == kCanNeverFit);
    REQUIRE(size > kPromised);
    REQUIRE(client.info("evicted_keys") == evicted);
  }
}

TEST_CASE_FIXTURE(Evicting, "eviction keeps pace with the bytes written, even when the table must grow") {
  write(kLimit, 1000);
  // Small keys now displace large ones, so the table keeps growing while memory is full.
  size_t evicted = client.info_number("evicted_keys");
  for (int round = 0; round < 60; ++round) {
    REQUIRE(write(50'000, 10) == 50'000);
    const size_t before = std::exchange(evicted, client.info_number("evicted_keys"));
    REQUIRE(evicted - before < 5000);
  }
  CHECK(client.number({"DBSIZE"}) > 150'000);
}

TEST_CASE_FIXTURE(Evicting, "keys in use outlive a stream of cold ones") {
  constexpr size_t kHot = 1000;
  write(kHot * 1000, 1000);
  size_t hits = 0;
  for (int round = 0; round < 40; ++round) {
    hits = client.count_replies(kHot, "v", [](size_t i) { return Words{"GET", key(i)}; });
    write(kLimit / 16, 1000);
  }
  CHECK(client.info_number("evicted_keys") > 50'000);
  CHECK(hits > kHot * 95 / 100);
}

TEST_CASE_FIXTURE(Evicting, "a busy database evicts from an idle one") {
  write(kLimit, 1000);
  REQUIRE(call({"SELECT", "1"}) == "+OK");
  write(3 * kLimit, 4000);
  CHECK(client.number({"DBSIZE"}) * 4000 > kLimit / 2);
}

TEST_CASE_FIXTURE(Evicting, "keys in use in one database outlive a flood in another") {
  constexpr size_t kHot = 2000;
  Client reader = server.connect();
  REQUIRE(reader.call({"SELECT", "1"}) == "+OK");
  REQUIRE(reader.call(with_keys({"MSET"}, "", kHot, std::string(1000, 'h'))) == "+OK");
  for (int round = 0; round < 100; ++round) {
    REQUIRE(reader.count_replies(kHot, "h", [](size_t i) { return Words{"GET", key(i)}; }) == kHot);
    write(kLimit / 32, 1000);
  }
  CHECK(client.info_number("evicted_keys") > 100'000);
}

TEST_CASE("due keys make room before a lasting key is evicted or a write refused") {
  Words flags = {"--no-journal"};
  SUBCASE("in a store") {}
  SUBCASE("in a cache") {
    flags.emplace_back("--evict");
  }
  Limited limited(flags, 64 * kMiB);
  REQUIRE(limited.write(30'000'000, 100) == 30'000'000);
  const std::string value(1000, 'b');
  for (size_t batch = 0; batch < 100; ++batch) {
    // At no more than 100,000 writes a second, only a few megabytes are alive at once.
    const auto next = std::chrono::steady_clock::now() + 10ms;
    const auto set = [&](size_t i) { return Words{"SET", 'b' + key(batch * 1000 + i), value, "PX", "20"}; };
    REQUIRE(limited.client.count_replies(1000, "+OK", set) == 1000);
    std::this_thread::sleep_until(next);
  }
  CHECK(eventually([&] { return limited.client.number({"DBSIZE"}) <= 300'000; }));
  CHECK(limited.client.number({"DBSIZE"}) == 300'000);
  CHECK(limited.client.info("evicted_keys") == "0");
}

TEST_CASE("a turn on a full store does not visit its idle connections") {
  rlimit descriptors{};
  checked(::getrlimit(RLIMIT_NOFILE, &descriptors), "getrlimit");
  descriptors.rlim_cur = descriptors.rlim_max;
  checked(::setrlimit(RLIMIT_NOFILE, &descriptors), "setrlimit");

  Limited full({"--no-journal"}, 16 * kMiB);
  full.fill(1000);
  const auto cost_of_turns = [&] {
    const auto before = full.server.cpu_time();
    for (int turn = 0; turn < 2000; ++turn) full.call({"EXISTS", key(0)});
    return (full.server.cpu_time() - before).count();
  };
  const auto alone = cost_of_turns();
  std::vector<Client> idle;
  while (idle.size() < std::min<size_t>(10'000, descriptors.rlim_max - 100))
    idle.push_back(full.connect_unbuffered());
  REQUIRE(eventually([&] { return full.client.info_number("connected_clients") == idle.size() + 1; }));
  // Visiting them all costs many times what a turn does, so this margin leaves room for a busy machine.
  CHECK(eventually([&] { return cost_of_turns() < 3 * alone; }));
}

TEST_CASE("the limit holds with the journal on, while values change size") {
  Limited limited({"--evict"});
  INFO(how_to_repeat());
  std::mt19937 random(seed());
  const auto set = [&](size_t) {
    const size_t size = random() % (size_t{16} << random() % 12);
    return Words{"SET", key(random() % 30'000), std::string(size, 'v')};
  };
  CHECK(limited.client.count_replies(60'000, "+OK", set) == 60'000);
  CHECK(limited.client.info_number("evicted_keys") > 0);
}

TEST_CASE_FIXTURE(Connected,
                  "memory goes back to the kernel when nine keys in ten are deleted, or all flushed") {
  constexpr size_t kKeys = 200'000;
  const auto used = [&] {
    return kResidentMemoryIsMeaningful ? server.resident_bytes() : client.info_number("used_memory");
  };
  const size_t empty = used();
  client.count_replies(kKeys, "+OK", [](size_t i) { return Words{"SET", key(i), std::string(500, 'v')}; });
  const size_t data = used() - empty;

  SUBCASE("deleted") {
    client.count_replies(kKeys, ":", [](size_t i) { return Words{i % 10 == 0 ? "EXISTS" : "DEL", key(i)}; });
  }
  SUBCASE("flushed") {
    REQUIRE(call({"FLUSHALL"}) == "+OK");
  }
  CHECK(eventually([&] { return used() < empty + data / 4; }));
}

TEST_CASE_FIXTURE(Connected, "due keys are reclaimed untouched, be they few among many or all at once") {
  constexpr size_t kKeys = 200'000;
  client.count_replies(kKeys, "+OK", [](size_t i) { return Words{"SET", key(i), "v", "EX", "100000"}; });
  client.count_replies(200, "+OK", [](size_t i) { return Words{"SET", "due:" + key(i), "v", "PX", "50"}; });
  CHECK(eventually([&] { return client.info("expired_keys") == "200"; }));
  CHECK(client.number({"DBSIZE"}) == kKeys);

  client.count_replies(kKeys, ":1", [](size_t i) { return Words{"PEXPIRE", key(i), "200"}; });
  CHECK(eventually([&] { return client.info_number("expired_keys") == kKeys + 200; }));
  CHECK(client.number({"DBSIZE"}) == 0);
}

TEST_SUITE_END();

}  // namespace miftah::test
