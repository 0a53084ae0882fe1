#include <csignal>

#include "test/server/limited.hpp"

namespace miftah::test {
namespace {

std::string eval(Connected& connected, const std::string& source) {
  return connected.call({"EVAL", source, "0"});
}

const std::string kStopped = "-ERR the script was stopped because ";
// Little memory, but 20^15 numbers when it is written out.
const std::string kVast =
    "local vast = 0.1 for _ = 1, 15 do local t = {} for i = 1, 20 do t[i] = vast end vast = t end ";

}  // namespace

TEST_SUITE_BEGIN("script libraries");

TEST_CASE("a script is stopped for time inside any library, and xpcall cannot catch that") {
  Connected impatient({"--no-journal", "--script-timeout", "0.02"});
  for (const std::string work :
       {"cjson.encode(vast)", "cmsgpack.pack(vast)", "cjson.decode('[1, {\"a\": 2}]')",
        "cmsgpack.unpack(cmsgpack.pack({1, {a = 2}}))", "struct.size(('i'):rep(1e6))",
        "xpcall(error, function() while true do end end)"}) {
    INFO(work);
    std::string source = kVast;
    source += "redis.call('SET', 'k', 1) while true do xpcall(function() " + work + " end, type) end";
    CHECK(eval(impatient, source) == Starts{kStopped + "it used more than 0.02 s"});
    CHECK(impatient.call({"EXISTS", "k"}) == ":0");
  }
}

TEST_CASE_FIXTURE(Limited, "the libraries stay within the memory limit, and leak nothing when stopped") {
  for (int round = 0; round < 3; ++round) {
    for (const std::string work :
         {"cjson.encode(many)", "cmsgpack.pack(many)", "struct.pack(('s'):rep(#many), unpack(many))",
          "cjson.decode('[' .. ('{},'):rep(1e6) .. '1]')",
          R"(cmsgpack.unpack('\221' .. ('\144'):rep(1e6)))"}) {
      INFO(work);
      CHECK(eval(*this,
                 "local many = {('x'):rep(1e5)} for i = 2, 1000 do many[i] = many[1] end "
                 "redis.call('SET', 'k', 1) return xpcall(function() " +
                     work + " end, type)") == Starts{"-OOM"});
      CHECK(call({"EXISTS", "k"}) == ":0");
    }
  }
  CHECK(eval(*this, "return #cjson.encode(('x'):rep(1e6))") == ":1000002");
}

TEST_CASE_FIXTURE(Connected, "what cjson allocates counts towards a script's own limit") {
  CHECK(eval(*this, "return #cjson.encode(('x'):rep(3e7))") ==
        kStopped + "it needed more than 128 MiB of memory");
}

TEST_CASE_FIXTURE(Limited, "the garbage of the libraries is collected") {
  CHECK(eval(*this,
             "local text = ('x'):rep(2e5) for i = 1, 200 do cjson.new().encode(text) "
             "pcall(cjson.decode, '\"' .. text) cmsgpack.pack(text, text, i) end return 1") == ":1");
}

TEST_CASE_FIXTURE(Connected, "deep nesting is an error, whatever the settings") {
  CHECK(eval(*this, "cjson.decode_max_depth(2^31 - 1) cjson.decode(('['):rep(1e6))") ==
        Has{"too many nested"});
  CHECK(eval(*this, "cjson.encode_max_depth(2^31 - 1) local t = {} t[1] = t cjson.encode(t)") ==
        Has{"excessive nesting"});
  CHECK(eval(*this, R"(cmsgpack.unpack(('\145'):rep(1e6)))") == Has{"nested too deeply"});
  CHECK(eval(*this, "local function f() return 1 + f() end return {xpcall(f, f)}") ==
        "[(nil), error in error handling]");
}

TEST_CASE_FIXTURE(Connected, "settings last for one script, and the libraries are read-only") {
  CHECK(eval(*this, "cjson.encode_number_precision(2) return cjson.encode(1.2345)") == "1.2");
  CHECK(eval(*this, "return cjson.encode(1.2345)") == "1.2345");
  CHECK(eval(*this, "cjson.encode_keep_buffer(false) cjson.encode_max_depth(1) cjson.encode({{}})") ==
        Has{"excessive nesting"});
  CHECK(eval(*this, "return cjson.encode({{}})") == "[{}]");
  for (const std::string name :
       {"cjson", "cjson.encode", "cmsgpack.pack", "struct.more", "redis.LOG_DEBUG"}) {
    CHECK(eval(*this, name + " = 1") == Has{"readonly table"});
  }
}

TEST_CASE_FIXTURE(Connected, "redis.log writes one bounded line, at the levels that are on") {
  eval(*this, R"(redis.log(redis.LOG_WARNING, 'a\nb\27{}', 7, {}, 'c') redis.log(redis.LOG_VERBOSE, 'hidden')
                 redis.log(redis.LOG_NOTICE, ('x'):rep(1e6), 'more'))");
  CHECK(server.log() == Has{"warning: script: a b {} 7 c\n"});
  CHECK(server.log() == Has{"info: script: " + std::string(1023, 'x') + "\n"});
  CHECK(server.log().find("hidden") == std::string::npos);
}

TEST_CASE("a write is recorded even if the script asks that it not be") {
  const TempDir directory;
  const Words flags{"--dir", directory.path()};
  Connected first(flags);
  CHECK(eval(first, "redis.set_repl(redis.REPL_NONE) return redis.call('SET', 'k', 'kept')") == "+OK");
  first.server.stop(SIGKILL);
  CHECK(Connected(flags).call({"GET", "k"}) == "kept");
}

TEST_SUITE_END();

}  // namespace miftah::test
