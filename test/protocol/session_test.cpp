#include <doctest/doctest.h>
#include <fmt/format.h>

#include "protocol/commands/glob.hpp"
#include "protocol/text.hpp"
#include "test/protocol/conversation.hpp"

namespace miftah::test {
namespace {

std::string resp(std::initializer_list<std::string_view> words) {
  std::string request = "*" + std::to_string(words.size()) + "\r\n";
  for (const std::string_view word : words) {
    request.append("$" + std::to_string(word.size()) + "\r\n").append(word).append("\r\n");
  }
  return request;
}

void check_every_split(const std::string& input, const std::string& expected) {
  for (std::size_t piece = 1; piece <= input.size(); ++piece) {
    CAPTURE(piece);
    REQUIRE_EQ(Conversation().say_all(input, piece), expected);
  }
}

}  // namespace

TEST_CASE("any split of line input gives the same replies") {
  check_every_split(
      "\xEF\xBB\xBF \r\nsEt\tk  a \"b\"  EX 1 \r\n\nGET k\nGET\nGET a b\nINCRBY n x\nNOPE\nDEL k\nGET k\nGET "
      "k",
      "OK\nVALUE a \"b\"  EX 1\nERROR missing argument; usage: GET <key>\n"
      "ERROR too many arguments; usage: GET <key>\n"
      "ERROR 'x' is not an integer or out of range; usage: INCRBY <key> <n>\n"
      "ERROR unknown command 'NOPE'; HELP lists the commands\nOK\nNOT_FOUND\n"
      "ERROR the last line has no newline and may have been cut off, so it was not run\n");
}

TEST_CASE("any split of RESP input gives the same replies, and a parse error comes in its turn") {
  check_every_split("\r\n" + resp({"SET", "k", "a\r\nb"}) + "\r\n*0\r\n*-1\r\n" + resp({"MGET", "k", ""}) +
                        resp({"SELECT", "1"}) + resp({"GET", "k"}) + "*1\r\n:1\r\n" + resp({"PING"}),
                    "+OK\r\n*2\r\n$4\r\na\r\nb\r\n$-1\r\n+OK\r\n$-1\r\n"
                    "-ERR Protocol error: expected '$', got ':'\r\n");
}

TEST_CASE("requests that were parsed ahead but not run are run later, in order") {
  Conversation conversation;
  const std::string value(100 * kKiB, 'v');
  std::string input = resp({"SET", "big", value});
  std::string expected = "+OK\r\n";
  for (int i = 1; i <= 50; ++i) {
    input += resp({"GET", "big"}) + resp({"INCR", "n"});
    expected += "$102400\r\n" + value + "\r\n:" + std::to_string(i) + "\r\n";
  }
  CHECK(conversation.say(input) == expected);
}

TEST_CASE("a reply that shares a value shows it as it was when the command ran") {
  const std::string value(kBlobBytes, 'a');
  const std::string bulk = "$65536\r\n" + value + "\r\n";
  CHECK(Conversation().say(resp({"SET", "k", value}) + resp({"MGET", "k", "k"}) +
                           resp({"GETSET", "k", std::string(value.size(), 'b')}) + resp({"DEL", "k"})) ==
        "+OK\r\n*2\r\n" + bulk + bulk + bulk + ":1\r\n");
}

// Here no background sweep can get to the key first.
TEST_CASE("a key just past its deadline is gone for every command") {
  const std::vector<std::pair<std::string, std::string>> expectations = {
      {resp({"GET", "k"}), "$-1"},
      {resp({"MGET", "k"}), "*1\r\n$-1"},
      {resp({"GETEX", "k", "PERSIST"}), "$-1"},
      {resp({"GETDEL", "k"}), "$-1"},
      {resp({"SET", "k", "v", "XX"}), "$-1"},
      {resp({"PERSIST", "k"}), ":0"},
      {resp({"EXPIRE", "k", "100"}), ":0"},
      {resp({"EXISTS", "k"}), ":0"},
      {resp({"DEL", "k"}), ":0"},
      {resp({"DELIFEQ", "k", "41"}), ":0"},
      {resp({"STRLEN", "k"}), ":0"},
      {resp({"PTTL", "k"}), ":-2"},
      {resp({"TYPE", "k"}), "+none"},
      {resp({"RENAME", "k", "other"}), "-ERR no such key"},
      {resp({"KEYS", "*"}), "*0"},
      {resp({"SCAN", "0", "COUNT", "1000"}), "*2\r\n$1\r\n0\r\n*0"},
      {resp({"INCR", "k"}), ":1"},
      {resp({"APPEND", "k", "v"}), ":1"},
      {resp({"SETNX", "k", "v"}), ":1"}};
  for (const auto& expectation : expectations) {
    INFO(expectation.first);
    Conversation conversation;
    conversation.service.clock.source = [] { return std::chrono::microseconds(1'000'000); };
    REQUIRE_EQ(conversation.say(resp({"SET", "k", "41", "PX", "1"})), "+OK\r\n");
    conversation.service.clock.source = [] { return std::chrono::microseconds(1'002'000); };
    CHECK_EQ(conversation.say(expectation.first), expectation.second + "\r\n");
  }
}

TEST_CASE("only a space or a tab ends a word of a line, wherever it is") {
  Conversation conversation;
  for (std::size_t size = 1; size < 40; ++size) {
    for (const char filler : {'k', '!', '\x01', '\x1F', '\x80', '\xA0', '\xFF'}) {
      const std::string name(size, filler);
      REQUIRE(conversation.say("SET " + name + (size % 2 == 0 ? " " : "\t") + "a long value\n") == "OK\n");
      const Record record = conversation.store.find(Key(0, name));
      REQUIRE((record && record.value() == "a long value"));
    }
  }
}

TEST_CASE("lengths and numbers of every width are read and written") {
  Conversation conversation;
  for (std::size_t size = 0; size < 1100; ++size) {
    const std::string value(size, 'v');
    const std::string digits = std::to_string(size);
    REQUIRE(conversation.say(resp({"SET", "k", value})) == "+OK\r\n");
    REQUIRE(conversation.say(resp({"STRLEN", "k"})) == fmt::format(":{}\r\n", digits));
    REQUIRE(conversation.say(resp({"GET", "k"})) == fmt::format("${}\r\n{}\r\n", digits, value));
  }
}

TEST_CASE("a line break is found wherever it is in a value") {
  Conversation conversation;
  for (std::size_t size = 1; size < 50; ++size) {
    for (std::size_t at = 0; at < size; ++at) {
      std::string value(size, 'v');
      value[at] = at % 2 == 0 ? '\n' : '\r';
      conversation.store.set(Key(0, "k"), value, kNever);
      REQUIRE(conversation.say("GET k\n").starts_with("ERROR"));
    }
  }
}

TEST_CASE("a verbatim string from a script has the length that it announces") {
  Conversation conversation;
  conversation.say(resp({"HELLO", "3"}));
  CHECK_EQ(conversation.say(resp({"EVAL", "return {verbatim_string={format='é',string='hi'}}", "0"})),
           "=6\r\né :hi\r\n");
}

TEST_CASE("every command is found by its name in any letter case, and nothing else is") {
  for (const CommandSpec& spec : all_commands()) {
    std::string name(spec.name);
    CHECK(&find_command(name) == &spec);
    name.front() = static_cast<char>(name.front() - 'a' + 'A');
    CHECK(&find_command(name) == &spec);
    name.back() = static_cast<char>(name.back() & 0x1F);
    CHECK(!find_command(name).known());
  }
}

TEST_CASE("integers are canonical decimals within 64 bits") {
  CHECK(parse_integer("-9223372036854775808") == std::numeric_limits<std::int64_t>::min());
  CHECK(parse_integer("0") == 0);
  for (const char* text : {"", "-", "-0", "01", "+1", " 1", "1 ", "1.0", "9223372036854775808"}) {
    CHECK_MESSAGE(!parse_integer(text), text);
  }
}

TEST_CASE("globs match as Redis's do, in polynomial time") {
  CHECK(glob_matches("user:*:name", "user:1:2:name"));
  CHECK(glob_matches("h?l[k-m][^a]", "hello"));
  CHECK(glob_matches("[z-a]\\*[\\]]", "m*]"));
  CHECK(glob_matches("**", ""));
  CHECK_FALSE(glob_matches("a*b", "abc"));
  CHECK_FALSE(glob_matches("?", ""));
  CHECK_FALSE(glob_matches("[]", "]"));
  std::string stars;
  for (int i = 0; i < 200; ++i) stars += "a*";
  CHECK_FALSE(glob_matches(stars + "b", std::string(60000, 'a')));
}

TEST_CASE("a finished conversation gives back all its buffers") {
  Conversation conversation;
  conversation.say(resp({"PING"}));
  const std::size_t before = conversation.memory.buffers();
  conversation.say(resp({"WATCH", "a", "b"}) + resp({"MULTI"}) + resp({"SET", "a", std::string(kMiB, 'v')}));
  CHECK_GT(conversation.memory.buffers(), before + kMiB);
  conversation.say(resp({"DISCARD"}) + resp({"EVAL", "return 1", "0"}) + resp({"SCRIPT", "FLUSH"}));
  CHECK_LT(conversation.memory.buffers(), before + kKiB);
}

}  // namespace miftah::test
