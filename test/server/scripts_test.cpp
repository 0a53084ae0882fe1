#include "test/support/checks.hpp"
#include "test/support/server.hpp"

namespace miftah::test {
namespace {

struct Scripting : Connected {
  using Connected::Connected;

  std::string eval(const std::string& source) { return call({"EVAL", source, "0"}); }
};

}  // namespace

TEST_SUITE_BEGIN("scripts");

TEST_CASE_FIXTURE(Scripting, "a script has its keys, its arguments, the commands and the safe libraries") {
  CHECK(call({"EVAL", "redis.call('SET', KEYS[1], ARGV[1]) return server.call('INCR', KEYS[1])", "1", "k",
              "41"}) == ":42");
  CHECK(
      eval("return {string.upper('a'), ('b'):rep(2), table.concat({1, 2}), math.max(3, 4), bit.bor(4, 1)}") ==
      "[A, bb, 12, :4, :5]");
  CHECK(eval("return redis.sha1hex('')") == "da39a3ee5e6b4b0d3255bfef95601890afd80709");
  CHECK(eval("return redis.status_reply('FINE')") == "+FINE");
  CHECK(eval("return redis.error_reply('BAD thing')") == "-BAD thing");
  CHECK(eval("return redis.pcall('INCRBY', 'k', 'x').err") == Has{"not an integer"});
}

TEST_CASE_FIXTURE(Scripting, "a script reaches nothing outside the store") {
  for (const std::string name :
       {"io",       "os",         "package", "require",   "module",      "dofile",   "loadfile",
        "load",     "loadstring", "debug",   "coroutine", "ffi",         "jit",      "xpcall",
        "newproxy", "getfenv",    "setfenv", "print",     "string.dump", "('').dump"}) {
    INFO(name);
    CHECK(eval("local ok, found = pcall(function() return " + name + " end) return ok and found ~= nil") ==
          "(nil)");
  }
  for (const char* bytecode : {"\x1bLJ\x02\x02", "\x1bLuaQ"}) CHECK(eval(bytecode) == Starts{"-ERR"});
  for (const std::string command : {"'EVAL', 'return 1', 0", "'SCRIPT', 'FLUSH'", "'MULTI'", "'WATCH', 'k'",
                                    "'QUIT'", "'HELLO', 3", "'AUTH', 'x'", "'CLIENT', 'KILL', 'ID', 1"}) {
    INFO(command);
    CHECK(eval("return redis.call(" + command + ")") == Starts{"-ERR"});
  }
}

TEST_CASE_FIXTURE(Scripting, "a script cannot change what a later script sees") {
  const std::string look =
      "local function has(get) local ok, found = pcall(get) return ok and found ~= nil and 1 or 0 end "
      "return {has(function() return leak end), has(function() return string.leak end), "
      "has(function() return math[1] end), has(function() return _G[1] end), #KEYS, #ARGV, "
      "('a'):upper(), string.upper('b'), tostring(3), redis.call('PING')}";
  const std::string untouched = "[:0, :0, :0, :0, :0, :0, A, B, 3, +PONG]";
  REQUIRE(eval(look) == untouched);
  for (const std::string attempt :
       {"leak = 1", "_G.leak = 1", "rawset(_G, 'leak', 1)", "tostring = nil", "string.upper = string.lower",
        "rawset(string, 'leak', 1)", "table.insert(math, 1)", "table.insert(_G, 1)", "redis.call = nil",
        "rawset(redis, 'call', 1)", "getmetatable('').__index = {}", "getmetatable('').__index.upper = nil",
        "getmetatable(_G).__index.leak = 1", "getmetatable(string).__index.leak = 1",
        "setmetatable(_G, {__index = {leak = 1}})", "setmetatable(string, {__index = {leak = 1}})",
        "KEYS[1] = 1 ARGV[1] = 1", "redis.call('SELECT', 1) redis.call('SET', 'elsewhere', 1)"}) {
    INFO(attempt);
    eval(attempt);
    CHECK(eval(look) == untouched);
    CHECK(eval("return redis.call('DBSIZE')") == ":0");
  }
}

TEST_CASE_FIXTURE(Scripting, "an endless script is stopped even under pcall, and its writes stay") {
  client.send(encode({"EVAL",
                      "redis.call('SET', 'k', 'written') "
                      "while true do pcall(function() while true do pcall(redis.call, 'PING') end end) end",
                      "0"}));
  CHECK(server.connect().ask("PING") == "VALUE PONG");
  CHECK(client.read_reply().text == Starts{"-ERR"});
  CHECK(eval("return redis.call('GET', 'k')") == "written");
}

TEST_CASE_FIXTURE(Scripting, "a script that holds over 128 MiB is stopped even under pcall") {
  const std::string hoard = "local t = {} for i = 1, 400 do t[i] = string.rep('x', 2^20) .. i end";
  CHECK(eval(hoard) == Starts{"-"});
  CHECK(eval("pcall(function() " + hoard + " end) return 'survived'") == Starts{"-"});
  CHECK(eval("return #string.rep('x', 2^30)") == Starts{"-"});
  CHECK(eval("return #string.rep('x', 2^24)") == ":16777216");
  if (kResidentMemoryIsMeaningful) CHECK(server.peak_resident_bytes() < 200 * kMiB);
}

TEST_CASE("a script's memory counts towards --maxmemory") {
  Scripting small({"--no-journal", "--maxmemory", "32mb"});
  CHECK(small.eval("local t = {} for i = 1, 100000 do t[i] = string.rep('x', 1000) .. i end") == Starts{"-"});
  CHECK(small.eval("return 1") == ":1");
  if (kResidentMemoryIsMeaningful) CHECK(small.server.peak_resident_bytes() <= 32 * kMiB * 105 / 100);
}

TEST_CASE_FIXTURE(Scripting, "deep, cyclic and broken scripts get an error, and the connection carries on") {
  for (const std::string& source :
       Words{"local t = {} t[1] = t return t", "local t = {} t[1] = t t[2] = t return t",
             "local t = {} for i = 1, 100000 do t = {t} end return t",
             "local function f() return 1 + f() end return f()", "return " + repeat("(", 10'000), "return +",
             "error()", "error({})", "error('two\\r\\n+lines')", "return redis.call()",
             "redis.call('GET', {})"}) {
    INFO(source.substr(0, 80));
    CHECK(eval(source) == Has{"-ERR"});
    CHECK(call({"PING"}) == "+PONG");
  }
}

TEST_CASE_FIXTURE(Scripting, "a script is kept by its hash until the cache is flushed") {
  const std::string hash = call({"SCRIPT", "LOAD", "return 1"});
  CHECK(hash == "e0e1f9fabfc9d4800c877a703b823ac0578ff8db");
  CHECK(server.connect().call({"EVALSHA", hash, "0"}) == ":1");
  CHECK(call({"SCRIPT", "FLUSH"}) == "+OK");
  CHECK(call({"SCRIPT", "EXISTS", hash}) == "[:0]");
  CHECK(call({"EVALSHA", hash, "0"}) == Starts{"-NOSCRIPT"});
}

TEST_CASE_FIXTURE(Scripting, "the script cache is bounded, in count and in bytes") {
  size_t count = 0;
  size_t padding = 0;
  SUBCASE("many small scripts") {
    count = 50'000;
  }
  SUBCASE("a few large scripts") {
    count = 200;
    padding = kMiB;
  }
  const auto source = [&](size_t i) { return "return #'" + std::string(padding, 'x') + key(i) + "'"; };
  const std::string oldest = call({"SCRIPT", "LOAD", source(count)});
  CHECK(client.count_replies(count, ":", [&](size_t i) { return Words{"EVAL", source(i), "0"}; }) == count);
  const std::string newest = call({"SCRIPT", "LOAD", source(count + 1)});
  CHECK(call({"SCRIPT", "EXISTS", oldest, newest}) == "[:0, :1]");
}

TEST_SUITE_END();

}  // namespace miftah::test
