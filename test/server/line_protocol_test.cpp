#include "test/support/checks.hpp"
#include "test/support/server.hpp"

namespace miftah::test {
namespace {

struct Conversation : Connected {
  std::string ask(const std::string& line) { return client.ask(line); }

  // What a new connection gets for `input`, as with `nc -N`.
  std::string replies_to(std::string_view input) const {
    Client piped = server.connect();
    piped.send(input);
    piped.finish_sending();
    return piped.read_to_end();
  }
};

}  // namespace

TEST_SUITE_BEGIN("line protocol");

TEST_CASE_FIXTURE(Conversation, "keys are set, read, counted and deleted") {
  CHECK(ask("GET k") == "NOT_FOUND");
  CHECK(ask("EXISTS k") == "NOT_FOUND");
  CHECK(ask("SET k first") == "OK");
  CHECK(ask("SET k second") == "OK");
  CHECK(ask("GET k") == "VALUE second");
  CHECK(ask("EXISTS k") == "OK");
  CHECK(ask("DBSIZE") == "VALUE 1");
  CHECK(ask("DEL k") == "OK");
  CHECK(ask("DEL k") == "NOT_FOUND");
  CHECK(ask("DBSIZE") == "VALUE 0");
}

TEST_CASE_FIXTURE(Conversation, "counters answer with their new value") {
  CHECK(ask("INCR n") == "VALUE 1");
  CHECK(ask("INCRBY n -11") == "VALUE -10");
  CHECK(ask("DECR n") == "VALUE -11");
  CHECK(ask("DECRBY n 4") == "VALUE -15");
  CHECK(ask("SET n word") == "OK");
  CHECK(ask("INCR n") == Starts{"ERROR value is not an integer"});
  CHECK(ask("GET n") == "VALUE word");
}

TEST_CASE_FIXTURE(Conversation, "deadlines are set, shown in seconds and removed") {
  CHECK(ask("TTL k") == "NOT_FOUND");
  CHECK(ask("EXPIRE k 10") == "NOT_FOUND");
  CHECK(ask("PERSIST k") == "NOT_FOUND");
  CHECK(ask("SETEX k 5900 two words") == "OK");
  CHECK(ask("GET k") == "VALUE two words");
  CHECK(std::stoi(ask("TTL k").substr(6)) / 1000 == 5);
  CHECK(ask("EXPIRE k 7900") == "OK");
  CHECK(std::stoi(ask("TTL k").substr(6)) / 1000 == 7);
  CHECK(ask("PERSIST k") == "OK");
  CHECK(ask("TTL k") == "VALUE -1");
  CHECK(ask("EXPIRE k 0") == "OK");
  CHECK(ask("GET k") == "NOT_FOUND");
}

TEST_CASE_FIXTURE(Conversation, "HELP lists every command in one line, and QUIT ends the connection") {
  const std::string help = ask("HELP");
  CHECK(help == Starts{"VALUE "});
  for (const char* name :
       {"SET", "SETEX", "GET", "DEL", "EXISTS", "EXPIRE", "PERSIST", "INCR", "DECR", "INCRBY", "DECRBY",
        "TYPE", "KEYS", "DBSIZE", "TTL", "PING", "HELP", "AUTH", "QUIT"}) {
    CHECK(help == Has{name});
  }
  CHECK(ask("PING") == "VALUE PONG");
  CHECK(ask("QUIT") == "OK");
  CHECK(client.read_to_end().empty());
}

TEST_CASE_FIXTURE(Conversation, "HELP with a command gives its usage, or says why it has none") {
  CHECK(ask("HELP setex") == "VALUE SETEX <key> <seconds> <value>");
  CHECK(ask("HELP MGET") == "ERROR MGET is not in the line protocol; use a Redis client");
  CHECK(ask("HELP get set") == "ERROR unknown command 'get set'; HELP lists the commands");
}

TEST_CASE_FIXTURE(Conversation, "KEYS lists the matching keys in one line, quoting what could be misread") {
  CHECK(ask("KEYS *") == "NOT_FOUND");
  CHECK(replies_to("SET a1 v\nSET a2 v\nSET b v\n") == "OK\nOK\nOK\n");
  const std::string both = ask("KEYS a?");
  CHECK((both == "VALUE a1 a2" || both == "VALUE a2 a1"));

  Client resp = server.connect();
  const std::vector<std::pair<std::string, std::string>> spellings = {{"", R"("")"},
                                                                      {"a b", R"("a b")"},
                                                                      {"it's", R"("it's")"},
                                                                      {R"("a\)", R"("\"a\\")"},
                                                                      {"a\r\nOK\x7F", R"("a\x0d\x0aOK\x7f")"},
                                                                      {"\xD9\x85\\", "\xD9\x85\\"}};
  for (const auto& [key, spelling] : spellings) {
    REQUIRE(resp.call({"FLUSHALL"}) == "+OK");
    REQUIRE(resp.call({"SET", key, "v"}) == "+OK");
    CHECK(ask("KEYS *") == "VALUE " + spelling);
  }
}

TEST_CASE_FIXTURE(Conversation, "TYPE names what a key holds, and so does the error for reading a hash") {
  CHECK(ask("TYPE k") == "NOT_FOUND");
  REQUIRE(server.connect().call({"HSET", "k", "field", "v"}) == ":1");
  CHECK(ask("TYPE k") == "VALUE hash");
  CHECK(ask("GET k") == Starts{"ERROR WRONGTYPE the key holds a hash"});
  CHECK(ask("INCR k") == Starts{"ERROR WRONGTYPE the key holds a hash"});
  CHECK(ask("SET k v") == "OK");
  CHECK(ask("TYPE k") == "VALUE string");
}

TEST_CASE_FIXTURE(Conversation, "command words take any letter case, while keys and values keep theirs") {
  CHECK(replies_to("sEt Key Value\nget Key\nGet key\n") == "OK\nVALUE Value\nNOT_FOUND\n");
}

TEST_CASE_FIXTURE(Conversation, "blanks, blank lines, CRLF and a leading byte-order mark are passed over") {
  CHECK(replies_to("\xEF\xBB\xBFSET k v\r\n\n\r\n \t \n \tGET \t k\t \r\n") == "OK\nVALUE v\n");
  CHECK(replies_to("PING\n\xEF\xBB\xBFPING\n") == Starts{"VALUE PONG\nERROR unknown command"});
  CHECK(replies_to("\n \r\n\t ").empty());
}

TEST_CASE_FIXTURE(Conversation, "a value is the rest of its line, and nothing inside it is special") {
  for (const std::string& value : Words{"a  b\tc", "\"quoted\"", "'it", R"(back\nslash\)", "v EX 10", "*1",
                                        "\xD9\x85\xFF", std::string("a\0b", 3)}) {
    CHECK(ask("SET k \t " + value + " \t\r") == "OK");
    CHECK(ask("GET k") == "VALUE " + value);
    CHECK(ask("TTL k") == "VALUE -1");
    CHECK(server.connect().call({"GET", "k"}) == value);
  }
}

TEST_CASE_FIXTURE(Conversation, "a bad request gets an error with its usage, and the connection carries on") {
  const std::vector<std::pair<std::string, std::string>> usages = {
      {"GET", "GET <key>"},
      {"GET a b", "GET <key>"},
      {"SET k", "SET <key> <value>"},
      {"SET k \t ", "SET <key> <value>"},
      {"DEL a b", "DEL <key>"},
      {"EXISTS a b", "EXISTS <key>"},
      {"SETEX k 10", "SETEX <key> <seconds> <value>"},
      {"SETEX k soon v", "SETEX <key> <seconds> <value>"},
      {"EXPIRE k 1.5", "EXPIRE <key> <seconds>"},
      {"EXPIRE k 10 NX", "EXPIRE <key> <seconds>"},
      {"INCRBY k 99999999999999999999", "INCRBY <key> <n>"},
      {"DBSIZE now", "DBSIZE"},
      {"FROBNICATE k", "FROBNICATE"},
      {"*star", "*star"},
      {"MGET a b", "Redis client"},
      {"multi", "Redis client"},
      {"FLUSHALL", "Redis client"}};
  for (const auto& [request, hint] : usages) {
    const std::string reply = ask(request);
    CHECK(reply == Starts{"ERROR "});
    CHECK(reply == Has{hint});
  }
  CHECK(ask("DBSIZE") == "VALUE 0");
}

TEST_CASE_FIXTURE(Conversation, "a connection keeps the dialect of its first bytes") {
  CHECK(replies_to("*star\nPING\n") == Has{"\nVALUE PONG\n"});
  CHECK(replies_to("PING\n*1\r\nPING\n") == Starts{"VALUE PONG\nERROR unknown command"});
  CHECK(replies_to(encode({"PING"}) + "PING\r\n") == "+PONG\r\n+PONG\r\n");
}

TEST_CASE_FIXTURE(Conversation, "a last line without a newline is not run, and says so") {
  const std::string replies = replies_to("SET whole 1\nSET cut 12");
  CHECK(replies == Starts{"OK\nERROR "});
  CHECK(replies == Has{"newline"});
  CHECK(occurrences(replies, "\n") == 2);
  CHECK(ask("GET cut") == "NOT_FOUND");
}

TEST_CASE_FIXTURE(Conversation, "users' bytes never add a line to a reply or to the log") {
  Client resp = server.connect();
  for (const char* value : {"one\nforged", "one\rforged"}) {
    REQUIRE(resp.call({"SET", "k", value}) == "+OK");
    CHECK(ask("GET k") == Starts{"ERROR the value holds a line break"});
    CHECK(ask("PING") == "VALUE PONG");
  }
  CHECK_FALSE(contains(ask("NO\rforged"), "\r"));
  CHECK(resp.call({"NO\r\n+forged", "such\r\n+forged"}) == Starts{"-ERR unknown command"});
  CHECK(resp.call({"PING"}) == "+PONG");
  CHECK(replies_to("Host: \rforged\n") == "ERROR this is not an HTTP server\n");
  CHECK_FALSE(contains(server.log(), "\rforged"));
}

TEST_CASE_FIXTURE(Conversation, "input that arrives a byte at a time gets the same replies") {
  for (const std::string& input : Words{"\xEF\xBB\xBFSET k a b\r\n\r\nGET k\nGET\n",
                                        "\r\n" + encode({"ECHO", "a\r\nb"}) + encode({"PING"})}) {
    Client slow = server.connect();
    for (const char byte : input) {
      slow.send({&byte, 1});
      // A round trip on another connection gives the server a turn for this byte alone.
      REQUIRE(ask("PING") == "VALUE PONG");
    }
    slow.finish_sending();
    const std::string replies = slow.read_to_end();
    CHECK(replies == replies_to(input));
  }
}

TEST_CASE_FIXTURE(Conversation, "a line over the limit gets one error, and the rest of it is not kept") {
  client.send("SET k ");
  const std::string piece(kMiB, 'v');
  for (int i = 0; i < 300; ++i) client.send(piece);
  CHECK(ask(" SET smuggled 1") == Starts{"ERROR the line is too long"});
  CHECK(ask("DBSIZE") == "VALUE 0");
  if (kResidentMemoryIsMeaningful) CHECK(server.peak_resident_bytes() < 200 * kMiB);
}

TEST_CASE_FIXTURE(Conversation, "the largest key and value are taken, and one byte more is refused") {
  const std::string longest(65'535, 'k');
  const std::string largest(64 * kMiB, 'v');
  CHECK(ask("SET " + longest + ' ' + largest) == "OK");
  CHECK(ask("SET " + longest + "k v") == Starts{"ERROR key is too long"});
  CHECK(ask("SET k v" + largest) == Starts{"ERROR string exceeds maximum allowed size"});
  CHECK((ask("GET " + longest) == "VALUE " + largest));
  CHECK(ask("DBSIZE") == "VALUE 1");
}

TEST_SUITE_END();

}  // namespace miftah::test
