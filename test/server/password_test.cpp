#include "test/support/checks.hpp"
#include "test/support/server.hpp"

namespace miftah::test {
namespace {

struct Guarded : Connected {
  Guarded() : Connected({"--no-journal", "--loglevel", "debug"}, {"MIFTAH_PASSWORD=open-sesame"}) {}
};

}  // namespace

TEST_SUITE_BEGIN("password");

TEST_CASE_FIXTURE(Guarded, "the line protocol runs nothing until AUTH succeeds") {
  CHECK(client.ask("AUTH") == Starts{"ERROR missing argument"});
  for (const char* request : {"AUTH open", "AUTH open-sesame!", "AUTH OPEN-SESAME"}) {
    CHECK(client.ask(request) == Starts{"ERROR WRONGPASS"});
  }
  for (const char* request : {"SET k v", "GET k", "PING", "DBSIZE"}) {
    CHECK(client.ask(request) == Starts{"ERROR NOAUTH"});
  }
  CHECK(client.ask("AUTH open-sesame") == "OK");
  CHECK(client.ask("DBSIZE") == "VALUE 0");
  CHECK(server.connect().ask("DBSIZE") == Starts{"ERROR NOAUTH"});
  CHECK(server.connect().ask("QUIT") == "OK");
}

TEST_CASE_FIXTURE(Guarded, "RESP runs nothing until AUTH or HELLO brings the password") {
  CHECK(client.call({"AUTH", "open"}) == Starts{"-WRONGPASS"});
  CHECK(client.call({"AUTH", ""}) == Starts{"-WRONGPASS"});
  CHECK(client.call({"AUTH", "stranger", "open-sesame"}) == Starts{"-WRONGPASS"});
  CHECK(client.call({"HELLO", "3", "AUTH", "default", "open"}) == Starts{"-WRONGPASS"});
  for (const Words& command : std::vector<Words>{
           {"SET", "k", "v"}, {"PING"}, {"INFO"}, {"MULTI"}, {"EVAL", "return 1", "0"}, {"HELLO", "3"}}) {
    CHECK(client.call(command) == Starts{"-NOAUTH"});
  }
  for (const Words& greeting : std::vector<Words>{{"AUTH", "open-sesame"},
                                                  {"AUTH", "default", "open-sesame"},
                                                  {"HELLO", "3", "AUTH", "default", "open-sesame"}}) {
    Client friendly = server.connect();
    CHECK_FALSE(friendly.call(greeting).starts_with('-'));
    CHECK(friendly.number({"DBSIZE"}) == 0);
  }
}

TEST_CASE_FIXTURE(Guarded, "requests are limited to 16 KiB before AUTH, but not right behind it") {
  const std::string value(17 * kKiB, 'v');
  CHECK(client.call({"AUTH", value}) == Starts{"-ERR Protocol error"});
  CHECK(client.read_to_end().empty());

  Client line = server.connect();
  line.send("AUTH " + value);
  CHECK(line.read_line() == Starts{"ERROR the line is too long"});
  line.send("\nAUTH open-sesame\nSET k " + value + '\n');
  CHECK(line.read_line() == "OK");
  CHECK(line.read_line() == "OK");

  Client resp = server.connect();
  resp.send(encode({"AUTH", "open-sesame"}) + encode({"APPEND", "k", value}));
  CHECK(resp.read_reply().text == "+OK");
  CHECK(resp.read_reply().text == ":34816");
}

TEST_CASE_FIXTURE(Guarded, "the password shows in no log and no reply") {
  REQUIRE(client.call({"AUTH", "open-sesame?"}) == Starts{"-WRONGPASS"});
  REQUIRE(client.call({"AUTH", "open-sesame"}) == "+OK");
  for (const std::string& text : {client.call({"INFO"}), client.call({"CONFIG", "GET", "*"}),
                                  client.call({"CLIENT", "LIST"}), server.log()}) {
    CHECK_FALSE(contains(text, "sesame"));
  }
}

TEST_CASE("a password file's line ending is no part of the password, which guards the Unix socket too") {
  const TempDir scratch;
  for (const std::string ending : {"", "\n", "\r\n"}) {
    write_file(scratch.path() / "password", "two words" + ending);
    const Server server({"--no-journal", "--password-file", scratch.path() / "password", "--unixsocket",
                         scratch.path() / "socket"});
    Client client(scratch.path() / "socket");
    CHECK(client.call({"PING"}) == Starts{"-NOAUTH"});
    CHECK(client.call({"AUTH", "two words"}) == "+OK");
    CHECK(server.connect().ask("AUTH two words") == "OK");
  }
}

TEST_CASE("AUTH on a server without a password is an error") {
  const Server server;
  CHECK(server.connect().ask("AUTH anything") == Starts{"ERROR AUTH <password> called without any password"});
  CHECK(server.connect().call({"AUTH", "anything"}) ==
        Starts{"-ERR AUTH <password> called without any password"});
}

TEST_SUITE_END();

}  // namespace miftah::test
