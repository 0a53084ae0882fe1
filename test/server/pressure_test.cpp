// What happens when keys, requests, replies and scripts compete for the last of the memory.

#include <sys/socket.h>

#include "test/server/limited.hpp"
#include "test/support/temp_dir.hpp"

namespace miftah::test {
namespace {

// Sends until the server takes no more for a while, and returns how much it took.
size_t send_until_blocked(const Client& client, std::string_view bytes) {
  size_t sent = 0;
  for (int refusals = 0; refusals < 30 && sent < bytes.size();) {
    const ssize_t took =
        ::send(client.fd(), bytes.data() + sent, bytes.size() - sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    refusals = took > 0 ? 0 : refusals + 1;
    if (took > 0) sent += took;
    if (took <= 0) std::this_thread::sleep_for(10ms);
  }
  return sent;
}

}  // namespace

TEST_SUITE_BEGIN("memory");

TEST_CASE_FIXTURE(Limited, "a large value that is read and replaced at once arrives whole, or stays") {
  const std::string first(15 * kMiB, 'a');
  const std::string second(15 * kMiB, 'b');
  REQUIRE(call({"SET", "k", first}) == "+OK");
  CHECK(call({"GETSET", "k", second}) == Starts{"-OOM"});
  CHECK((call({"GETDEL", "k"}) == first));
}

TEST_CASE_FIXTURE(Limited, "buffers give way within a command, not only after it") {
  const auto holders = stall(8, "ECHO " + std::string(4 * kMiB, 'x'));
  REQUIRE(call({"MULTI"}) == "+OK");
  for (size_t i = 0; i < 7; ++i) call({"SETRANGE", key(i), "4000000", "x"});
  CHECK(occurrences(call({"EXEC"}), ":4000001") == 7);
}

TEST_CASE_FIXTURE(Limited, "a script and its writes do not spend the same memory") {
  CHECK(call({"EVAL",
              "local t = {} for i = 1, 40 do t[i] = ('x'):rep(2^20) .. i redis.call('setrange', i, 2^20, "
              "'x') end",
              "0"}) == Starts{"-"});
  CHECK(call({"FLUSHALL"}) == "+OK");
  CHECK(call({"EVAL", "error(('x'):rep(12 * 2^20), 0)", "0"}).size() < 8 * kKiB);
  CHECK(call({"EVAL", "local s = ('x'):rep(11e6) return redis.call('mset', 1, s, 2, s, 3, s)", "0"}) ==
        Starts{"-"});
}

TEST_CASE_FIXTURE(Limited,
                  "a transaction that will not fit changes nothing, and one that only overwrites runs") {
  REQUIRE(call({"SET", "a", "1"}) == "+OK");
  fill(1000);
  for (const Words& command : {Words{"MULTI"}, {"DEL", "a"}, {"SETRANGE", "b", "1000000", "x"}}) {
    call(command);
  }
  CHECK(call({"EXEC"}) == Starts{"-EXECABORT"});
  const std::string value(1000, 'w');
  for (const Words& command : {Words{"MULTI"}, {"INCR", "a"}, {"MSET", key(0), value, key(1), value}}) {
    call(command);
  }
  CHECK(call({"EXEC"}) == "[:2, +OK]");
}

TEST_CASE_FIXTURE(Evicting, "no key is evicted for a request that is no write, or that cannot be stored") {
  write(kLimit, 1000);
  const int64_t keys = client.number({"DBSIZE"});
  CHECK(server.connect().call({"ECHO", std::string(15 * kMiB, 'x')}) == Starts{"-OOM"});
  CHECK(server.connect().call({"SET", "k", std::string(30 * kMiB, 'x')}) == Starts{"-OOM"});
  CHECK(client.number({"DBSIZE"}) == keys);
}

TEST_CASE_FIXTURE(Evicting,
                  "no key is evicted for a burst of clients that never read, or for a script beside them") {
  write(kLimit, 1000);
  REQUIRE(call({"SET", "hot", std::string(10'000, 'v')}) == "+OK");
  const int64_t keys = client.number({"DBSIZE"});
  std::list<Client> deaf;
  while (deaf.size() < 200) {
    const int small = 4096;
    checked(::setsockopt(deaf.emplace_back(server.port()).fd(), SOL_SOCKET, SO_RCVBUF, &small, sizeof small),
            "setsockopt");
  }
  const std::string requests = repeat(encode({"GET", "hot"}), 2000);
  for (Client& one : deaf) one.try_send(requests);
  REQUIRE(eventually([&] { return client.info_number("evicted_clients") > 50; }));
  CHECK(call({"EVAL", "return 1", "0"}) == ":1");
  CHECK(client.number({"DBSIZE"}) == keys);
}

TEST_CASE_FIXTURE(Limited, "a script runs although small unfinished requests hold all the spare memory") {
  fill(1000);
  const auto holders = stall(500, "ECHO " + std::string(15'000, 'x'));
  CHECK(call({"EVAL", "return #('x'):rep(50000)", "0"}) == ":50000");
}

TEST_CASE_FIXTURE(Limited, "paused transactions are not dropped for a reply that can never fit") {
  REQUIRE(call({"SET", "k", std::string(10'000, 'v')}) == "+OK");
  auto paused = stall(60, encode({"MULTI"}) + encode({"SET", "t", std::string(100'000, 'v')}));
  std::this_thread::sleep_for(1200ms);
  CHECK(server.connect().call(Words{"MGET"} + Words(8000, "k")) == Starts{"-OOM"});
  CHECK(client.info("evicted_clients") == "1");
}

TEST_CASE_FIXTURE(Limited, "a write is not refused for the buffer that a huge reply left behind") {
  REQUIRE(call({"SET", "k", std::string(10'000, 'v')}) == "+OK");
  REQUIRE(server.connect().call(Words{"MGET"} + Words(8000, "k")) == Starts{"-OOM"});
  CHECK(call({"SET", "large", std::string(8 * kMiB, 'v')}) == "+OK");
}

// Over a Unix socket, because TCP's buffers can grow to take the whole pipeline.
TEST_CASE("a pipeline that stalled for lack of memory goes on once there is some") {
  constexpr size_t kRequests = 200;
  const std::string value(100 * kKiB, 'v');
  const std::string pipeline = repeat(encode({"ECHO", value}), kRequests);
  const TempDir scratch;
  const std::filesystem::path socket = scratch.path() / "socket";
  Limited limited({"--no-journal", "--unixsocket", socket});
  limited.fill(1000);
  Client writer(socket);
  const size_t sent = send_until_blocked(writer, pipeline);
  REQUIRE(sent < pipeline.size());
  REQUIRE(limited.call({"FLUSHALL"}) == "+OK");
  writer.send(std::string_view(pipeline).substr(sent));
  for (size_t i = 0; i < kRequests; ++i) REQUIRE((writer.read_reply().text == value));
}

TEST_CASE("a client that has not given the password holds little memory") {
  Connected connected({"--no-journal"}, {"MIFTAH_PASSWORD=secret"});
  REQUIRE(connected.call({"AUTH", "secret"}) == "+OK");
  const Client stranger = connected.server.connect();
  send_until_blocked(stranger, repeat("PING\n", 8 * kMiB));
  CHECK(connected.client.info_number("mem_clients_normal") < 3 * kMiB);
}

TEST_CASE("the time limit also stops slow library calls in a loop, and a slow result") {
  Connected connected;
  for (const char* script :
       {"local s, f = ('a'):rep(3000), string.find while true do f(s, '.-b') end",
        "tostring(setmetatable({}, {__tostring = tostring}))",
        "local t = {table.sort} t[2] = t table.sort(t, table.sort)",
        "local t, r = {}, {} for i = 1, 1e5 do t[i] = 1 end for i = 1, 1e5 do t[i] = nil end "
        "local m = {map = t} for i = 1, 1e6 do r[i] = m end return r"}) {
    CHECK_MESSAGE(connected.call({"EVAL", script, "0"}) == Starts{"-ERR the script was stopped"}, script);
  }
}

TEST_SUITE_END();

}  // namespace miftah::test
