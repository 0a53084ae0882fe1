// What large writes that are still arriving may cost the keys and the other clients.

#include <future>

#include "test/server/limited.hpp"

namespace miftah::test {
namespace {

// Enough of a large value for the server to book room for more.
constexpr size_t kLargeStart = 17 * kKiB;

std::string start_of_set(size_t value_size, size_t sent) {
  return encode({"SET", "upload", std::string(value_size, 'u')}).substr(0, sent);
}

}  // namespace

TEST_SUITE_BEGIN("memory");

TEST_CASE_FIXTURE(Limited, "stalled uploads leave no more unread in the kernel than the limit allows") {
  constexpr size_t kClients = 100;
  const std::string request = encode({"SET", "k", std::string(8 * kMiB, 'v')});
  auto holders = stall(kClients, request.substr(0, kLargeStart));
  const size_t limit = client.info_number("maxmemory");
  const auto unread = [&] {
    size_t total = 0;
    for (const Words& socket : sockets_on(server.port()))
      total += std::stoul(socket[4].substr(9), nullptr, 16);
    return total;
  };
  for (Client& holder : holders) holder.try_send(std::string(3 * kMiB / 2, 'v'));
  CHECK(eventually([&] { return unread() < limit; }));
}

TEST_CASE_FIXTURE(Limited, "a value that there is no room to receive is refused with the cause") {
  const std::string value(kLimit, 'x');
  CHECK(server.connect().call({"SET", "k", value}) == Starts{"-OOM the value is too large"});
  CHECK(server.connect().ask("SET k " + value) == Has{"the value is too large"});
  fill(1000);
  CHECK(server.connect().call({"SET", "k", value.substr(0, kLimit / 4)}) ==
        Starts{"-OOM command not allowed"});
  CHECK(client.info("evicted_clients") == "3");
}

TEST_CASE_FIXTURE(Evicting, "stalled uploads that hold over half of the memory give way before any key") {
  std::list<Client> holders;
  size_t value_size = 1000;
  SUBCASE("large ones, to small writes") {
    holders = stall(60, start_of_set(kMiB, kMiB - kKiB));
  }
  SUBCASE("small ones, to larger writes") {
    holders = stall(300, start_of_set(200'000, 100'000));
    value_size = 200'000;
  }
  REQUIRE(client.info_number("mem_clients_normal") > kLimit / 2);
  CHECK(write(kLimit / 4, value_size) == kLimit / 4 / value_size * value_size);
  CHECK(client.info("evicted_keys") == "0");
}

TEST_CASE_FIXTURE(Evicting, "uploads that have gone silent give way to a larger one") {
  const auto holders = stall(60, start_of_set(kMiB, kMiB - kKiB));
  const std::string value(8 * kMiB, 'v');
  CHECK(eventually([&] { return server.connect().call({"SET", "k", value}) == "+OK"; }));
}

TEST_CASE_FIXTURE(Limited, "a slow upload is not taken for a silent one") {
  const std::string request = encode({"SET", "slow", std::string(14 * kMiB, 's')});
  const auto silent = stall(22, start_of_set(kMiB, kMiB - kKiB));
  Client slow = server.connect();
  size_t sent = 11 * kMiB;
  slow.send(request.substr(0, sent));
  for (int i = 0; i < 60; ++i, sent += kKiB) {
    std::this_thread::sleep_for(20ms);
    slow.send(request.substr(sent, kKiB));
  }
  CHECK(call({"SET", "k", std::string(4 * kMiB, 'v')}) == "+OK");
  slow.send(request.substr(sent));
  CHECK(slow.read_reply().text == "+OK");
}

TEST_CASE_FIXTURE(Evicting, "room that is only booked costs no key and no client") {
  const auto holders = stall(11, start_of_set(8 * kMiB, kLargeStart));
  write(kLimit / 2, 1000);
  CHECK(client.info("evicted_keys") == "0");
  CHECK(client.info("evicted_clients") == "0");
}

TEST_CASE_FIXTURE(Limited, "room that is only booked is taken back for a reply whose value is deleted") {
  const std::string value(12 * kMiB, 'v');
  REQUIRE(call({"SET", "k", value}) == "+OK");
  const auto holders = stall(20, start_of_set(8 * kMiB, kLargeStart));
  Client reader = server.connect();
  reader.send(encode({"GET", "k"}) + encode({"PING"}));
  REQUIRE(eventually([&] { return client.info("keyspace_hits") == "1"; }));
  REQUIRE(call({"DEL", "k"}) == ":1");
  CHECK((reader.read_reply().text == value));
}

TEST_CASE_FIXTURE(Evicting, "a small transaction is not dropped for the large buffer that it was given") {
  REQUIRE(call({"SET", "k", std::string(15 * kMiB, 'v')}) == "+OK");
  REQUIRE(call({"DEL", "k"}) == ":1");
  Client other = server.connect();
  REQUIRE(other.call({"MULTI"}) == "+OK");
  for (int i = 0; i < 2; ++i) REQUIRE(other.call({"SET", "k", std::string(40'000, 'v')}) == "+QUEUED");
  write(kLimit / 8 * 5, 1000);
  CHECK(client.info("evicted_keys") == "0");
  CHECK(other.call({"EXEC"}) == "[+OK, +OK]");
}

TEST_CASE_FIXTURE(Evicting, "a full cache takes several large writes that arrive together") {
  write(kLimit, 1000);
  const std::string request = encode({"SET", "k", std::string(4 * kMiB, 'x')});
  std::list<Client> writers = stall(4, request.substr(0, request.size() - 2));
  for (Client& writer : writers) writer.send("\r\n");
  for (Client& writer : writers) CHECK(writer.read_reply().text == "+OK");
}

TEST_CASE_FIXTURE(Evicting, "a full cache drops none of several clients that pipeline large writes") {
  constexpr size_t kWrites = 16;
  write(kLimit, 1000);
  const std::string value(kMiB, 'v');
  std::vector<std::future<void>> writers;
  for (size_t writer = 0; writer < 8; ++writer) {
    writers.push_back(std::async(std::launch::async, [&, writer] {
      Client own = server.connect();
      for (size_t i = 0; i < kWrites; ++i) own.send(encode({"SET", key(writer * kWrites + i), value}));
      for (size_t i = 0; i < kWrites; ++i) CHECK(own.read_reply().text == "+OK");
    }));
  }
  for (auto& writer : writers) writer.get();
  CHECK(client.info("evicted_clients") == "0");
}

TEST_CASE_FIXTURE(Evicting, "others carry on in a full cache while one upload outgrows the reserve") {
  const std::string request = "SET upload " + std::string(kLimit / 3, 'u');
  std::list<Client> uploader = stall(1, request);
  CHECK(write(kLimit, 1000) == kLimit / 1000 * 1000);

  const std::string last = key(next_key - 1);
  Client newcomer = server.connect();
  CHECK(newcomer.call({"CLIENT", "SETNAME", "newcomer"}) == "+OK");
  CHECK(newcomer.call({"ECHO", std::string(200 * kKiB, 'e')}).size() == 200 * kKiB);
  CHECK(newcomer.call_for_reply(Words{"MGET"} + Words(400, last)).items.size() == 400);
  CHECK(newcomer.call({"EVAL", "return #redis.call('get', KEYS[1]):rep(50)", "1", last}) == ":50000");
  CHECK(uploader.front().ask("") == "OK");
}

}  // namespace miftah::test
