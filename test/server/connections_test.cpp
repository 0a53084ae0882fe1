#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "test/support/checks.hpp"
#include "test/support/server.hpp"

namespace miftah::test {
namespace {

std::vector<Client> connect_many(const Server& server, size_t count) {
  std::vector<Client> clients;
  while (clients.size() < count) clients.push_back(server.connect());
  return clients;
}

// A loop that spins uses all of the time that it is given, and one that sleeps next to none.
bool sleeps(const Server& server) {
  return eventually([&] {
    const auto before = server.cpu_time();
    std::this_thread::sleep_for(200ms);
    return server.cpu_time() - before < 2ms;
  });
}

bool has_keepalive_timer(uint16_t port) {
  return std::ranges::any_of(sockets_on(port),
                             [](const Words& socket) { return socket[5].starts_with("02:"); });
}

}  // namespace

TEST_SUITE_BEGIN("connections");

TEST_CASE("a client that shuts down its write side gets every reply, then the end of the stream") {
  Server server;
  const std::string value(kMiB, 'v');
  REQUIRE(server.connect().call({"SET", "big", value}) == "+OK");

  const std::vector<std::pair<std::string, std::string>> dialects = {
      {"GET big\n", "VALUE " + value + '\n'}, {encode({"GET", "big"}), "$1048576\r\n" + value + "\r\n"}};
  for (const auto& [request, reply] : dialects) {
    // A stopped server finds the data and the FIN under one edge.
    server.signal(SIGSTOP);
    Client client = server.connect();
    client.send(repeat(request, 20));
    client.finish_sending();
    server.signal(SIGCONT);
    CHECK((client.read_to_end() == repeat(reply, 20)));
  }
}

TEST_CASE("input after QUIT is not run, and no reset destroys the replies before it") {
  Server server;
  const std::string value(4 * kMiB, 'v');
  REQUIRE(server.connect().call({"SET", "big", value}) == "+OK");

  Client line = server.connect();
  line.send("GET big\nQUIT\n" + repeat("SET late 1\n", 50'000));
  CHECK((line.read_to_end() == "VALUE " + value + "\nOK\n"));

  Client resp = server.connect();
  resp.send(encode({"GET", "big"}) + encode({"QUIT"}) + repeat(encode({"SET", "late", "1"}), 50'000));
  CHECK((resp.read_reply().text == value));
  CHECK(resp.read_to_end() == "+OK\r\n");
  CHECK(server.connect().ask("EXISTS late") == "NOT_FOUND");
}

TEST_CASE("malformed or oversized RESP gets an error that arrives, and then the connection ends") {
  Server server;
  for (const char* request : {"*1\r\n+PING\r\n", "*1\r\n$x\r\n", "*1\r\n$-2\r\n", "*1x\r\n", "*1048577\r\n",
                              "*1\r\n$134217729\r\n", "*1\r\n$99999999999999999999\r\n"}) {
    INFO(std::string(request));
    Client client = server.connect();
    client.send(encode({"PING"}) + request + repeat(encode({"SET", "late", "1"}), 20'000));
    CHECK(client.read_reply().text == "+PONG");
    CHECK(client.read_reply().text == Starts{"-ERR Protocol error: "});
    CHECK(client.read_to_end().empty());
  }
  CHECK(server.connect().ask("EXISTS late") == "NOT_FOUND");
}

TEST_CASE("blank lines before and between RESP requests are skipped") {
  Server server;
  Client client = server.connect();
  client.send("\r\n\n" + encode({"PING"}) + "\r\n\r\n" + encode({"ECHO", "hello"}));
  client.finish_sending();
  CHECK(client.read_to_end() == "+PONG\r\n$5\r\nhello\r\n");
}

TEST_CASE("a million requests sent before any reply is read all complete") {
  Server server;
  Client client = server.connect();
  client.send(repeat(encode({"INCR", "counter"}), 1'000'000));
  client.finish_sending();
  std::string expected;
  for (int i = 1; i <= 1'000'000; ++i) expected.append(":").append(std::to_string(i)).append("\r\n");
  CHECK((client.read_to_end() == expected));
}

TEST_CASE("clients that never read cost about one reply each, and no key is evicted for them") {
  Server server({"--no-journal", "--maxmemory", "64mb", "--evict"});
  Client bystander = server.connect();
  const std::string value(256 * kKiB, 'v');
  REQUIRE(bystander.count_replies(160, "+OK", [&](size_t i) { return Words{"SET", key(i), value}; }) == 160);
  const size_t before = server.resident_bytes();

  std::vector<Client> deaf = connect_many(server, 8);
  const std::string requests = repeat(encode({"GET", key(0)}), 1000);
  for (Client& client : deaf) client.send(requests);
  CHECK(sleeps(server));

  if (kResidentMemoryIsMeaningful) CHECK(server.resident_bytes() < before + 8 * kMiB);
  CHECK(bystander.number({"DBSIZE"}) == 160);
  CHECK(bystander.info("connected_clients") == "9");
  for (int i = 0; i < 1000; ++i) REQUIRE((deaf[0].read_reply().text == value));
}

TEST_CASE("nothing is reserved for a length or a count that is only claimed") {
  Server server;
  Client observer = server.connect();
  REQUIRE(observer.call({"PING"}) == "+PONG");
  const size_t before = server.status("VmSize") * kKiB;

  std::vector<Client> claimants = connect_many(server, 100);
  const Words claims = {"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$60000000\r\nabc", "*1000000\r\n$4\r\nMGET\r\n"};
  for (size_t i = 0; i < claimants.size(); ++i) claimants[i].send(claims[i % 2]);
  await_input(observer, 50 * (claims[0].size() + claims[1].size()));

  CHECK(observer.info("connected_clients") == "101");
  CHECK(server.status("VmSize") * kKiB < before + 32 * kMiB);
}

TEST_CASE("a client with a long backlog of requests does not keep another waiting for its end") {
  Server server;
  Client bystander = server.connect();
  Client streamer = server.connect();
  REQUIRE(bystander.ask("SET counter 0") == "OK");
  REQUIRE(streamer.ask("PING") == "VALUE PONG");

  server.signal(SIGSTOP);
  const std::string backlog = repeat("INCR counter\n", 300'000);
  const size_t queued = checked(::send(streamer.fd(), backlog.data(), backlog.size(), MSG_DONTWAIT), "send");
  bystander.send("GET counter\n");
  server.signal(SIGCONT);
  CHECK(std::stoul(bystander.read_line().substr(6)) < occurrences(backlog.substr(0, queued), "\n"));
}

TEST_CASE("one client more than --maxclients gets an error, and a freed place is taken again") {
  Server server({"--no-journal", "--maxclients", "3"});
  std::vector<Client> clients = connect_many(server, 3);
  for (Client& client : clients) REQUIRE(client.call({"PING"}) == "+PONG");

  CHECK(server.connect().read_to_end() == "ERROR max number of clients reached\n");
  CHECK(clients[0].info("rejected_connections") == "1");

  clients.pop_back();
  REQUIRE(eventually([&] { return clients[0].info("connected_clients") == "2"; }));
  CHECK(server.connect().ask("PING") == "VALUE PONG");
}

TEST_CASE("out of descriptors, the server serves the connected, stays quiet, and accepts again by itself") {
  Server server;
  Client early = server.connect();
  REQUIRE(early.call({"PING"}) == "+PONG");
  server.set_soft_limit(RLIMIT_NOFILE, server.descriptors() + 10);
  const size_t log_lines = occurrences(server.log(), "\n");

  std::vector<Client> crowd = connect_many(server, 100);
  CHECK(sleeps(server));
  CHECK(early.call({"PING"}) == "+PONG");
  CHECK(occurrences(server.log(), "\n") < log_lines + 10);

  crowd.clear();
  CHECK(eventually([&] {
    try {
      return server.connect().ask("PING") == "VALUE PONG";
    } catch (const Disconnected&) {
      return false;
    }
  }));
}

TEST_CASE("resets in the middle of a request, a transaction or a reply leave nothing behind") {
  Server server;
  Client observer = server.connect();
  REQUIRE(observer.call({"SET", "big", std::string(kMiB, 'v')}) == "+OK");
  const size_t descriptors = server.descriptors();

  for (int round = 0; round < 20; ++round) {
    std::vector<Client> clients = connect_many(server, 4);
    clients[0].send("SET half writ");
    clients[1].send("*3\r\n$3\r\nSET\r\n$4\r\nhalf\r\n$100\r\nwrit");
    clients[2].send(encode({"WATCH", "big"}) + encode({"MULTI"}) + encode({"SET", "half", "written"}));
    clients[3].send(repeat(encode({"GET", "big"}), 20));
    REQUIRE(clients[3].read_line() == "$1048576\r");
    for (Client& client : clients) client.reset_on_close();
  }
  CHECK(eventually([&] { return server.descriptors() == descriptors; }));
  CHECK(observer.info("connected_clients") == "1");
  CHECK(observer.number({"DEL", "half", "big"}) == 1);
}

TEST_CASE("an urgent byte does not strand the input behind it") {
  Server server;
  Client client = server.connect();
  REQUIRE(client.ask("PING") == "VALUE PONG");
  server.signal(SIGSTOP);
  client.send("SET k v\n");
  REQUIRE(::send(client.fd(), "\n", 1, MSG_OOB) == 1);
  client.send("GET k\n");
  server.signal(SIGCONT);
  CHECK(client.read_line() == "OK");
  CHECK(client.read_line() == "VALUE v");
}

TEST_CASE("a large value is stored however its end arrives, and small requests are heard again after it") {
  Server server;
  Client client = server.connect();
  const std::string value(5 * kMiB, 'v');
  const std::string request = encode({"SET", "big", value});
  for (const size_t tail : {size_t{1}, size_t{3}, kMiB - 1, kMiB + 2, 2 * kMiB + 2, 4 * kMiB}) {
    CAPTURE(tail);
    client.send(request.substr(0, request.size() - tail));
    REQUIRE(server.connect().ask("PING") == "VALUE PONG");
    std::this_thread::sleep_for(20ms);
    client.send(request.substr(request.size() - tail));
    CHECK(client.read_reply().text == "+OK");
    CHECK(client.number({"STRLEN", "big"}) == value.size());
  }

  client.send(request.substr(0, kMiB));
  client.finish_sending();
  CHECK(client.read_to_end().empty());
}

TEST_CASE("clients that are read ahead together each get their own replies, whatever they send next") {
  Server server;
  std::vector<Client> clients = connect_many(server, 40);
  for (Client& client : clients) REQUIRE(client.call({"PING"}) == "+PONG");
  const auto text = [](size_t i) { return key(i) + std::string(i * 20, 'v'); };
  const auto request = [&](size_t i) { return encode({"SET", key(i), text(i)}) + encode({"GET", key(i)}); };
  const auto first_part = [&](size_t i) { return request(i).size() - (i % 4 == 1 ? 5 : 0); };

  // A stopped server finds them all ready at once: whole, cut short, with a FIN, and with an error to follow.
  server.signal(SIGSTOP);
  for (size_t i = 0; i < clients.size(); ++i) {
    clients[i].send(request(i).substr(0, first_part(i)) + (i % 4 == 3 ? "*1\r\n:" : ""));
    if (i % 4 == 2) clients[i].finish_sending();
  }
  server.signal(SIGCONT);

  for (size_t i = 0; i < clients.size(); ++i) {
    CAPTURE(i);
    CHECK(clients[i].read_reply().text == "+OK");
    if (i % 4 == 1) clients[i].send(request(i).substr(first_part(i)));
    CHECK(clients[i].read_reply().text == text(i));
    if (i % 4 == 2) CHECK(clients[i].read_to_end().empty());
    if (i % 4 == 3) CHECK(clients[i].read_to_end() == Starts{"-ERR Protocol error: "});
  }
}

TEST_CASE("a quiet connection is probed by TCP keepalive, and costs no CPU time") {
  Server server;
  Client client = server.connect();
  REQUIRE(client.ask("SETEX k 1000 v") == "OK");
  CHECK(eventually([&] { return has_keepalive_timer(server.port()); }));
  CHECK(sleeps(server));
}

TEST_CASE("nothing in the body of a browser's POST is run") {
  Server server;
  for (const std::string header : {"Host:", "host:", "HOST:"}) {
    Client browser = server.connect();
    browser.send("POST / HTTP/1.1\r\n" + header + " localhost\r\nContent-Length: 12\r\n\r\nSET stolen 1\r\n");
    CHECK(browser.read_line() == Starts{"ERROR unknown command 'POST'"});
    CHECK(browser.read_line() == "ERROR this is not an HTTP server");
    CHECK(browser.read_to_end().empty());
  }
  CHECK(server.connect().ask("DBSIZE") == "VALUE 0");
  CHECK(occurrences(server.log(), "\n") > occurrences(Server().log(), "\n"));
}

TEST_SUITE_END();

}  // namespace miftah::test
