#include <csignal>
#include <cstring>

#include "test/support/checks.hpp"
#include "test/support/server.hpp"

namespace miftah::test {
namespace {

struct Scripting : Connected {
  using Connected::Connected;

  std::string eval(const std::string& source) { return call({"EVAL", source, "0"}); }
};

struct Impatient : Scripting {
  Impatient() : Scripting({"--no-journal", "--script-timeout", "0.05"}) {}
};

using Cases = std::vector<std::pair<std::string, std::string>>;

const std::string kStopped = "-ERR the script was stopped because ";
const std::string kOutOfTime = kStopped + "it used more than 0.05 s of CPU time (--script-timeout)";
const std::string kOutOfMemory = kStopped + "it needed more than 128 MiB of memory";
const std::string kHoard = "local t = {} for i = 1, 400 do t[i] = string.rep('x', 2^20) .. i end ";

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
       {"io", "os", "package", "require", "module", "dofile", "loadfile", "load", "loadstring", "debug",
        "coroutine", "ffi", "jit", "newproxy", "getfenv", "setfenv", "print", "string.dump", "('').dump"}) {
    INFO(name);
    CHECK(eval("local ok, found = pcall(function() return " + name + " end) return ok and found ~= nil") ==
          "(nil)");
  }
  for (const char* bytecode : {"\x1bLJ\x02\x02", "\x1bLuaQ"}) {
    CHECK(eval(bytecode) == Has{"attempt to load chunk with wrong mode"});
  }
  for (const std::string command : {"'EVAL', 'return 1', 0", "'SCRIPT', 'FLUSH'", "'MULTI'", "'WATCH', 'k'",
                                    "'QUIT'", "'HELLO', 3", "'AUTH', 'x'", "'CLIENT', 'KILL', 'ID', 1"}) {
    INFO(command);
    CHECK(eval("return redis.call(" + command + ")") ==
          Starts{"-ERR This command is not allowed from script"});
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

TEST_CASE("a script that is stopped or refused leaves nothing behind, even under pcall or after a restart") {
  const TempDir directory;
  Words flags = {"--dir", directory.path()};
  std::string ending = kHoard;
  std::string error;
  SUBCASE("out of time") {
    flags = flags + Words{"--script-timeout", "0.05"};
    ending = "while true do pcall(redis.call, 'INCR', 'count') end";
    error = kOutOfTime;
  }
  SUBCASE("past 128 MiB") {
    error = kOutOfMemory;
  }
  SUBCASE("past --maxmemory in Lua") {
    flags = flags + Words{"--maxmemory", "32mb"};
    error = "-OOM ";
  }
  SUBCASE("past --maxmemory in a command") {
    flags = flags + Words{"--maxmemory", "32mb"};
    ending = "for i = 1, 100 do redis.pcall('SETRANGE', i, 2^20, 'x') end";
    error = "-OOM ";
  }
  const std::string source =
      "redis.call('SET', 'changed', 'new') redis.call('DEL', 'deleted') redis.call('SET', 'added', 'new') "
      "pcall(function() " +
      ending + " end) return 'survived'";
  const Words look = {
      "EVAL", "return {redis.call('DBSIZE'), redis.call('MGET', 'changed', 'deleted', 'later')}", "0"};
  {
    Scripting first(flags);
    REQUIRE(first.call({"MSET", "changed", "old", "deleted", "old"}) == "+OK");
    CHECK(first.eval(source) == Starts{error});
    REQUIRE(first.call({"SET", "later", "kept"}) == "+OK");
    CHECK(first.call(look) == "[:3, [old, old, kept]]");
    first.server.stop(SIGKILL);
  }
  CHECK(Scripting(flags).call(look) == "[:3, [old, old, kept]]");
}

TEST_CASE_FIXTURE(Scripting, "a script that fails by itself keeps its writes") {
  CHECK(eval("redis.call('SET', 'k', 'written') error('mine')") == Starts{"-ERR user_script:1: mine"});
  CHECK(call({"GET", "k"}) == "written");
}

TEST_CASE_FIXTURE(Impatient, "a script is stopped soon after its limit, whatever it is in the middle of") {
  const char* slow_result =
      "local t, r = {}, {} for i = 1, 1e5 do t[i] = 1 end for i = 1, 1e5 do t[i] = nil end "
      "local m = {map = t} for i = 1, 1e6 do r[i] = m end return r";
  for (const char* source :
       {"while true do end", "string.find(('a'):rep(1e4), '.-.-.-.-b')",
        "string.find(('a'):rep(4e6), ('a'):rep(2e6) .. 'b', 1, true)",
        "local s, f = ('a'):rep(3000), string.find while true do f(s, '.-b') end",
        "tostring(setmetatable({}, {__tostring = tostring}))", "while true do pcall(error) end",
        "while true do pcall(redis.call, 'NONSENSE') end", "while true do local t = {{}, {}} end",
        "local s = ('a'):rep(1e6) while true do redis.sha1hex(s) end", slow_result}) {
    INFO(std::string(source));
    const auto before = server.cpu_time();
    CHECK(eval(source) == kOutOfTime);
    CHECK(server.cpu_time() - before < 1s);
    CHECK(eval("return select(2, pcall(error, 'caught'))") == "caught");
  }
}

TEST_CASE("time for which the process is paused does not count against a script") {
  Scripting paused({"--no-journal", "--script-timeout", "1"});
  REQUIRE(paused.call({"MSET", "a", "10", "b", "0"}) == "+OK");
  const auto before = paused.server.cpu_time();
  paused.client.send(encode({"EVAL",
                             "redis.call('DECRBY', 'a', 10) for i = 1, 4e7 do end "
                             "return redis.call('INCRBY', 'b', 10)",
                             "0"}));
  REQUIRE(eventually([&] { return paused.server.cpu_time() > before + 20ms; }));
  paused.server.signal(SIGSTOP);
  std::this_thread::sleep_for(1100ms);
  paused.server.signal(SIGCONT);
  CHECK(paused.client.read_reply().text == ":10");
  CHECK(paused.call({"MGET", "a", "b"}) == "[0, 10]");
}

TEST_CASE_FIXTURE(Scripting, "the timer does not wake an idle server") {
  REQUIRE(eval("return 1") == ":1");
  CHECK(eventually([&] {
    const size_t before = server.status("voluntary_ctxt_switches");
    std::this_thread::sleep_for(200ms);
    return server.status("voluntary_ctxt_switches") == before;
  }));
}

TEST_CASE("a script that scans and deletes every key completes, also after a restart") {
  const TempDir directory;
  const Words flags = {"--dir", directory.path()};
  {
    Scripting first(flags);
    REQUIRE(
        first.eval("for i = 1, 2e5 do redis.call('SET', 'key:' .. i, i) end return redis.call('DBSIZE')") ==
        ":200000");
    CHECK(first.eval(
              "local cursor, deleted = '0', 0 repeat local page = redis.call('SCAN', cursor, 'COUNT', 1000) "
              "for _, key in ipairs(page[2]) do deleted = deleted + redis.call('DEL', key) end "
              "cursor = page[1] until cursor == '0' return deleted") == ":200000");
    first.server.stop(SIGKILL);
  }
  CHECK(Scripting(flags).call({"DBSIZE"}) == ":0");
}

TEST_CASE_FIXTURE(Scripting, "a script may use 128 MiB, or as much as the data, and gives it back") {
  CHECK(eval(kHoard) == kOutOfMemory);
  CHECK(eval("return #string.rep('x', 2^30)") == kOutOfMemory);
  CHECK(eval("return #string.rep('x', 2^24)") == ":16777216");
  if (kResidentMemoryIsMeaningful) {
    CHECK(server.peak_resident_bytes() < 150 * kMiB);
    CHECK(server.resident_bytes() < 16 * kMiB);
  }
  for (size_t i = 0; i < 4; ++i) REQUIRE(call({"SETRANGE", key(i), "49999999", "x"}) == ":50000000");
  CHECK(eval("local t = {} for i = 1, 150 do t[i] = string.rep('x', 2^20) .. i end return #t") == ":150");
}

TEST_CASE("a script's memory counts towards --maxmemory, but its garbage does not") {
  Scripting small({"--no-journal", "--maxmemory", "32mb"});
  CHECK(small.eval("local t = {} for i = 1, 100000 do t[i] = string.rep('x', 1000) .. i end") ==
        Starts{"-OOM "});
  for (const std::string garbage :
       {"for i = 1, 1e6 do local s = {i} end", "for i = 1, 2000 do local s = ('x'):rep(1e5) .. i end",
        "for i = 1, 200 do local s = ('x'):rep(1e6) .. i end"}) {
    INFO(garbage);
    CHECK(small.eval("local t = {} for i = 1, 14000 do t[i] = ('x'):rep(1000) .. i end " + garbage +
                     " return #t") == ":14000");
  }
  if (kResidentMemoryIsMeaningful) CHECK(small.server.peak_resident_bytes() <= 32 * kMiB);
}

TEST_CASE("a full cache serves a script that handles much of the limit") {
  Scripting cache({"--no-journal", "--evict", "--maxmemory", "64mb", "--script-timeout", "0"});
  const std::string filler(10'000, 'f');
  REQUIRE(cache.client.count_replies(8000, "+OK",
                                     [&](size_t i) { return Words{"SET", "old" + key(i), filler}; }) == 8000);
  SUBCASE("a value of 12 MB") {
    const std::string value = repeat(filler, 1200);
    CHECK(cache.call({"EVAL", "return redis.call('SET', 'large', ARGV[1])", "0", value}) == "+OK");
    CHECK((cache.eval("return redis.call('GET', 'large')") == value));
  }
  SUBCASE("400,000 keys found by KEYS") {
    REQUIRE(cache.client.count_replies(400'000, "+OK", [](size_t i) { return Words{"SET", key(i), "v"}; }) ==
            400'000);
    CHECK(cache.eval("for _, key in ipairs(redis.call('KEYS', 'key:*')) do redis.call('DEL', key) end "
                     "return #redis.call('KEYS', 'key:*')") == ":0");
  }
  if (kResidentMemoryIsMeaningful) CHECK(cache.server.peak_resident_bytes() <= 64 * kMiB);
}

TEST_CASE_FIXTURE(Scripting, "deep, cyclic and broken scripts get an error, and the connection carries on") {
  const std::string deep_result = "-ERR the script's result is nested too deeply, or is cyclic";
  const std::string deep_calls = kStopped + "its calls are nested too deeply";
  for (const auto& [source, error] :
       Cases{{"local t = {} t[1] = t return t", deep_result},
             {"local t = {} t[1] = t t[2] = t return t", deep_result},
             {"local t = {} for i = 1, 100000 do t = {t} end return t", deep_result},
             {"local t = {('x'):rep(2^20)} for i = 1, 8 do t = {t, t} end return t",
              kStopped + "its result is too large"},
             {"local function f() return 1 + f() end return f()", "stack overflow script: "},
             {"local function f() string.gsub('a', '.', f) end pcall(f)", deep_calls},
             {"local function f() ('a'):gsub('.', setmetatable({}, {__index = f})) end f()", deep_calls},
             {"local function f() table.sort({1, 2}, f) end f()", deep_calls},
             {"local t = {table.sort} t[2] = t table.sort(t, table.sort)", deep_calls},
             {"local function f(t) string.format('%s', t) end f(setmetatable({}, {__tostring = f}))",
              deep_calls},
             {"return " + repeat("(", 10'000),
              "-ERR Error compiling script (new function): user_script:1: chunk has too many syntax levels"},
             {"return +", "-ERR Error compiling script (new function): user_script:1: unexpected symbol"},
             {"error()", "-ERR nil script: "},
             {"error({})", "-ERR table script: "},
             {"error('two\\r\\n+lines')", "-ERR user_script:1: two  +lines script: "},
             {"string.gsub()", "-ERR user_script:1: bad argument #1 to 'gsub'"},
             {"return redis.call()", "-ERR Please specify at least one argument"},
             {"redis.call('GET', {})", "-ERR Command arguments must be strings or integers"}}) {
    const std::string start = source.substr(0, 80);
    INFO(start);
    CHECK(eval(source) == Has{error});
    CHECK(call({"PING"}) == "+PONG");
  }
}

TEST_CASE_FIXTURE(Impatient, "loading and flushing scripts is undone with the transaction") {
  const std::string kept = call({"SCRIPT", "LOAD", "return 'kept'"});
  const std::string loaded = eval("return redis.sha1hex('return 2')");
  const Words load = {"SCRIPT", "LOAD", "return 2"};
  const Words flush = {"SCRIPT", "FLUSH"};
  const Words endless = {"EVAL", "while true do end", "0"};
  for (const auto& commands :
       {std::vector{load, endless}, {flush, load, endless}, {load, flush, flush, endless}}) {
    CHECK(client.transact(commands).text ==
          "-EXECABORT Transaction discarded because of: " + kOutOfTime.substr(std::strlen("-ERR ")));
    CHECK(call({"SCRIPT", "EXISTS", kept, loaded}) == "[:1, :0]");
    CHECK(call({"EVALSHA", kept, "0"}) == "kept");
  }
  CHECK(client.transact({flush, load}).text == "[+OK, " + loaded + "]");
  CHECK(call({"SCRIPT", "EXISTS", kept, loaded}) == "[:0, :1]");
}

TEST_CASE_FIXTURE(Scripting, "a script is kept by its hash until the cache is flushed") {
  const std::string hash = call({"SCRIPT", "LOAD", "return 1"});
  CHECK(hash == "e0e1f9fabfc9d4800c877a703b823ac0578ff8db");
  CHECK(server.connect().call({"EVALSHA", hash, "0"}) == ":1");
  CHECK(call({"SCRIPT", "FLUSH"}) == "+OK");
  CHECK(call({"SCRIPT", "EXISTS", hash}) == "[:0]");
  CHECK(call({"EVALSHA", hash, "0"}) == Starts{"-NOSCRIPT"});
}

TEST_CASE_FIXTURE(Scripting, "the script cache is bounded, but no flood of EVALs displaces a loaded script") {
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
  const std::string loaded = call({"SCRIPT", "LOAD", source(count)});
  const std::string oldest = call({"EVAL", "return redis.sha1hex(ARGV[1])", "0", source(0)});
  CHECK(client.count_replies(count, ":", [&](size_t i) { return Words{"EVAL", source(i), "0"}; }) == count);
  const std::string newest = call({"SCRIPT", "LOAD", source(count + 1)});
  CHECK(call({"SCRIPT", "EXISTS", oldest, loaded, newest}) == "[:0, :1, :1]");
}

TEST_CASE_FIXTURE(Scripting, "a random seed holds for its script, and for no later one") {
  const std::string draw = "return math.random(1e9)";
  const std::string seeded = eval("math.randomseed(7) " + draw);
  const std::string after = eval(draw);
  CHECK(eval("math.randomseed(7) " + draw) == seeded);
  CHECK(eval(draw) != after);
}

TEST_CASE_FIXTURE(Scripting, "scripts are read as editors save them, and as Lua 5.1 names things") {
  for (const std::string end : {"\n", " \n", "\r\n", "\t \r\n"})
    CHECK(eval("#!lua" + end + "return 1") == ":1");
  CHECK(eval("return {math.mod(7, 4), string.gfind('a b', '%a')()}") == "[:3, a]");
  CHECK(eval("return redis.call('nope')") == Starts{"-ERR Unknown command called from script: 'nope'"});
  call({"HELLO", "3"});
  for (const std::string nan : {"0/0", "-(0/0)"}) CHECK(eval("return {double = " + nan + "}") == ",nan");
}

TEST_CASE("loaded scripts are bounded too, also if EVAL brought them first") {
  Scripting small({"--no-journal", "--maxmemory", "16mb"});
  Words exists{"SCRIPT", "EXISTS"};
  for (size_t i = 0; i < 300; ++i) {
    small.eval("return " + std::to_string(i));
    exists.push_back(small.call({"SCRIPT", "LOAD", "return " + std::to_string(i)}));
  }
  CHECK(occurrences(small.call(exists), ":1") == 256);
}

TEST_CASE("a script that hoards memory does not empty a cache") {
  Scripting cache({"--no-journal", "--maxmemory", "48mb", "--evict"});
  cache.client.count_replies(5000, "+OK",
                             [](size_t i) { return Words{"SET", key(i), std::string(1000, 'v')}; });
  CHECK(cache.eval("local t = {} for i = 1, 1000 do t[i] = ('x'):rep(100000) .. i end") ==
        Starts{"-OOM client buffers"});
  CHECK(cache.call({"DBSIZE"}) == ":5000");
}

TEST_SUITE_END();

}  // namespace miftah::test
