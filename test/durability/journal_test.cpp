#include <csignal>
#include <map>

#include "test/durability/journalled.hpp"

namespace miftah::test {
namespace {

namespace fs = std::filesystem;

// Safe while compaction unlinks files.
size_t directory_bytes(const fs::path& directory) {
  size_t total = 0;
  for (const fs::path& file : journal_files(directory)) {
    std::error_code gone;
    const size_t size = fs::file_size(file, gone);
    total += gone ? 0 : size;
  }
  return total;
}

void flip_byte(const fs::path& file, size_t offset) {
  std::string bytes = read_file(file);
  bytes.at(offset) ^= 0x20;
  write_file(file, bytes);
}

}  // namespace

TEST_SUITE_BEGIN("journal");

TEST_CASE_FIXTURE(Journalled, "a deadline that was extended or removed does not take its key at a restart") {
  Connected first = start();
  // Time stands still inside a transaction, so nothing can expire too early.
  for (const Words& command : std::vector<Words>{{"MULTI"},
                                                 {"SET", "extended", "1", "PX", "300"},
                                                 {"SET", "removed", "2", "PX", "300"},
                                                 {"SET", "due", "older"},
                                                 {"SET", "due", "newer", "PX", "300"},
                                                 {"PEXPIREAT", "extended", "7258118400000"},
                                                 {"PERSIST", "removed"},
                                                 {"APPEND", "due", "!"}}) {
    REQUIRE(first.call(command) == Starts{"+"});
  }
  REQUIRE(first.call({"EXEC"}) == "[+OK, +OK, +OK, +OK, :1, :1, :6]");
  first.server.stop(SIGKILL);
  std::this_thread::sleep_for(310ms);

  Connected second = start();
  CHECK(second.call({"MGET", "extended", "removed", "due"}) == "[1, 2, (nil)]");
  CHECK(second.call({"PEXPIRETIME", "extended"}) == ":7258118400000");
  CHECK(second.call({"TTL", "removed"}) == ":-1");
}

TEST_CASE_FIXTURE(Journalled, "no older value comes back after its key was deleted, expired or flushed") {
  Connected first = start();
  REQUIRE(first.call({"SET", "flushed", "old"}) == "+OK");
  REQUIRE(first.call({"FLUSHALL"}) == "+OK");
  REQUIRE(first.call({"MSET", "deleted", "old", "taken", "old", "past", "old", "reborn", "old"}) == "+OK");
  REQUIRE(first.call({"DEL", "deleted"}) == ":1");
  REQUIRE(first.call({"GETDEL", "taken"}) == "old");
  REQUIRE(first.call({"SET", "past", "new", "PXAT", "1"}) == "+OK");
  REQUIRE(first.call({"PEXPIRE", "reborn", "1"}) == ":1");
  REQUIRE(eventually([&] { return first.call({"DBSIZE"}) == ":0"; }));
  REQUIRE(first.call({"APPEND", "reborn", "x"}) == ":1");
  first.server.stop(SIGKILL);

  Connected second = start();
  CHECK(second.call({"KEYS", "*"}) == "[reborn]");
  CHECK(second.call({"GET", "reborn"}) == "x");
}

TEST_CASE_FIXTURE(Journalled,
                  "evicted keys stay gone, so a directory reopens under the limit it was written under") {
  Connected first = start({"--maxmemory", "24mb", "--evict"});
  write_keys(first.client, 4000);
  const size_t kept = count_intact(first.client, 4000);
  REQUIRE(kept < 4000);
  first.server.stop(SIGKILL);

  Connected second = start({"--maxmemory", "24mb"});
  CHECK(count_intact(second.client, 4000) == kept);
}

TEST_CASE_FIXTURE(Journalled,
                  "a lower --maxmemory than the data needs is refused, with the size that would do") {
  prepare(3000);
  const auto before = snapshot(directory);
  const std::string line = refusal(flags + Words{"--maxmemory", "16mb"});
  CHECK(line == Has{"--maxmemory"});
  CHECK(line == Has{"need"});
  CHECK((snapshot(directory) == before));
  CHECK(start({"--maxmemory", "64mb"}).client.number({"DBSIZE"}) == 3000);

  Connected evicting = start({"--maxmemory", "16mb", "--evict"});
  const size_t kept = count_intact(evicting.client, 3000);
  CHECK(kept > 300);
  CHECK(kept < 1600);
}

TEST_CASE_FIXTURE(Journalled,
                  "a second server on the directory is refused, and the next after a kill is not") {
  Connected first = start();
  REQUIRE(first.call({"SET", "k", "v"}) == "+OK");
  CHECK(refusal(flags) == Has{directory});
  CHECK(refusal(flags + Words{"--repair"}) == Has{directory});
  REQUIRE(first.call({"APPEND", "k", "w"}) == ":2");
  first.server.stop(SIGKILL);
  CHECK(start().call({"GET", "k"}) == "vw");
}

TEST_CASE_FIXTURE(Journalled, "a torn tail is set aside and logged, and the next start is clean") {
  prepare(10);
  const fs::path last = journal_files(directory).back();
  size_t whole = 10;
  SUBCASE("cut short") {
    fs::resize_file(last, fs::file_size(last) - 5 * kKiB);
    whole = 0;
  }
  SUBCASE("ending in zeros") {
    fs::resize_file(last, fs::file_size(last) + 5 * kKiB);
  }
  Connected second = start();
  CHECK(second.server.log() == Has{"torn"});
  const size_t kept = count_intact(second.client, 10);
  CHECK(kept >= whole);
  CHECK(snapshot(directory).size() > journal_files(directory).size());
  REQUIRE(second.call({"SET", key(10), numbered_value(10)}) == "+OK");
  second.server.stop(SIGKILL);

  Connected third = start();
  CHECK_FALSE(contains(third.server.log(), "torn"));
  CHECK(count_intact(third.client, 11) == kept + 1);
}

TEST_CASE_FIXTURE(Journalled, "torn tails do not pile up, and no other file goes with them") {
  prepare(10);
  write_file(directory / "notes.torn", "mine");
  for (int crash = 0; crash < 3; ++crash) {
    const fs::path last = journal_files(directory).back();
    fs::resize_file(last, fs::file_size(last) + 5 * kKiB);
    REQUIRE(start().server.log() == Has{"torn"});
    CHECK(snapshot(directory).size() == journal_files(directory).size() + 2);
  }
  CHECK(read_file(directory / "notes.torn") == "mine");
}

TEST_CASE_FIXTURE(Journalled, "damage to synced data stops the start and changes nothing, until --repair") {
  constexpr size_t kKeys = 1000;
  prepare(kKeys);
  const std::vector<fs::path> files = journal_files(directory);
  REQUIRE(files.size() >= 3);
  fs::path damaged = files[1];
  SUBCASE("a changed byte") {
    flip_byte(damaged, kMiB);
  }
  SUBCASE("a changed byte in the last write before a clean stop") {
    damaged = files.back();
    flip_byte(damaged, read_file(damaged).rfind("vvvvvvvv"));
  }
  SUBCASE("a file cut short") {
    fs::resize_file(damaged, kMiB);
  }
  SUBCASE("a file missing") {
    fs::remove(damaged);
  }
  SUBCASE("the oldest file missing") {
    damaged = files[0];
    fs::remove(damaged);
  }
  const auto before = snapshot(directory);
  const std::string line = refusal(flags);
  CHECK(line == Has{damaged.filename()});
  if (fs::exists(damaged)) CHECK(line == Has{"offset"});
  REQUIRE((snapshot(directory) == before));

  Process repair(Words{server_program(), "--repair"} + flags);
  REQUIRE_MESSAGE(repair.wait() == 0, repair.log());
  CHECK(repair.output() + repair.log() == Has{damaged.filename()});
  std::map<std::string, size_t> copies;
  for (const auto& entry : fs::directory_iterator(directory)) {
    if (entry.path().filename().string().starts_with("damaged-")) copies = snapshot(entry.path());
  }
  CHECK((copies == before));

  Connected repaired = start();
  const size_t salvaged = count_intact(repaired.client, kKeys);
  CHECK(salvaged > kKeys / 3);
  CHECK(salvaged < kKeys);
}

TEST_CASE_FIXTURE(Journalled, "--repair loses nothing of a sound journal") {
  prepare(100);
  CHECK(Process(Words{server_program(), "--repair"} + flags).wait() == 0);
  Connected second = start();
  CHECK(count_intact(second.client, 100) == 100);
}

TEST_CASE_FIXTURE(Journalled, "a newer format is refused and left as it is, even by --repair") {
  prepare(10);
  const fs::path file = journal_files(directory).back();
  REQUIRE(read_file(file).starts_with(std::string("MIFTAHJ\n\2\0\0\0", 12)));
  write_file(file, read_file(file).replace(8, 1, "\3"));
  const auto before = snapshot(directory);
  const std::string line = refusal(flags);
  CHECK(line == Has{file.filename()});
  CHECK(line == Has{"format"});
  CHECK(refusal(flags + Words{"--repair"}) == Has{"format"});
  CHECK((snapshot(directory) == before));
}

TEST_CASE_FIXTURE(Journalled, "a replay can be interrupted, and that costs nothing") {
  prepare(2000);
  const auto before = snapshot(directory);
  shim.inject(Fault::StopOnOpen);
  Process interrupted(Words{server_program(), "--port", "0"} + flags, shim.environment());
  const int status = interrupted.wait();
  CHECK(status == 0);
  CHECK_FALSE(contains(interrupted.log(), "listening on"));
  CHECK((snapshot(directory) == before));

  shim.clear(Fault::StopOnOpen);
  Connected second = start();
  CHECK(count_intact(second.client, 2000) == 2000);
}

TEST_CASE_FIXTURE(Journalled,
                  "on a full disk nothing unwritten is acknowledged, and writes resume with room") {
  Connected live = start();
  write_keys(live.client, 10);
  SUBCASE("no space left") {
    shim.inject(Fault::DiskFull);
  }
  SUBCASE("a limit on file sizes") {
    live.server.set_soft_limit(RLIMIT_FSIZE, directory_bytes(directory) + 5 * kKiB);
  }
  CHECK(turns_down(live.server, {"SET", key(10), numbered_value(10)}));

  CHECK(live.client.info("journal_status") == "failed");
  CHECK(live.call({"SET", "refused", "v"}) == Starts{"-MISCONF"});
  CHECK(live.call({"DEL", key(0)}) == Starts{"-MISCONF"});
  CHECK(live.call({"EVAL", "return redis.call('INCR', 'refused')", "0"}) == Has{"MISCONF"});
  CHECK(live.server.connect().ask("SET refused v") == Starts{"ERROR MISCONF"});
  CHECK(count_intact(live.client, 11) >= 10);
  {
    const TempDir copy;
    fs::copy(directory, copy.path());
    Connected as_if_killed({"--dir", copy.path()});
    CHECK(count_intact(as_if_killed.client, 11) == 10);
  }

  shim.clear(Fault::DiskFull);
  live.server.set_soft_limit(RLIMIT_FSIZE, RLIM_INFINITY);
  REQUIRE(eventually([&] { return live.client.info("journal_status") == "ok"; }));
  REQUIRE(live.call({"SET", key(11), numbered_value(11)}) == "+OK");
  const size_t served = count_intact(live.client, 12);
  live.server.stop(SIGKILL);
  Connected second = start();
  CHECK(count_intact(second.client, 12) == served);
}

TEST_CASE_FIXTURE(Journalled,
                  "under endless overwrites the directory stays within four times the data plus 64 MiB") {
  constexpr size_t kKeys = 400;
  Connected live(flags);
  size_t largest = 0;
  for (int pass = 0; pass < 60; ++pass) {
    write_keys(live.client, kKeys);
    largest = std::max(largest, directory_bytes(directory));
  }
  CHECK(largest <= 4 * kKeys * 10 * kKiB + 64 * kMiB);
  CHECK(live.client.info_number("journal_compactions") > 0);
  CHECK(live.server.status("Threads") == 1);
  CHECK(eventually([&] {
    return live.client.info_number("journal_bytes") == directory_bytes(directory) &&
           live.client.info_number("journal_files") == journal_files(directory).size();
  }));
  live.server.stop(SIGKILL);
  Connected second = start();
  CHECK(count_intact(second.client, kKeys) == kKeys);
}

TEST_CASE_FIXTURE(Journalled, "an idle server removes all of many obsolete files, and keeps none open") {
  Connected first = start();
  write_keys(first.client, 1);
  const size_t descriptors = first.server.descriptors();
  write_keys(first.client, 8000);
  REQUIRE(journal_files(directory).size() > 16);
  REQUIRE(first.call({"FLUSHALL"}) == "+OK");
  CHECK(eventually([&] { return directory_bytes(directory) < kMiB; }));
  CHECK(eventually([&] { return first.server.descriptors() == descriptors; }));
  CHECK(first.call({"SET", "k", "v"}) == "+OK");
}

TEST_CASE_FIXTURE(Journalled, "small changes to a large value cost the disk their own size") {
  Connected first = start();
  std::string value(4 * kMiB, 'v');
  REQUIRE(first.call({"SET", "large", value}) == "+OK");
  const size_t before = directory_bytes(directory);
  for (size_t i = 0; i < 1000; ++i) {
    const auto change = [&](size_t step) {
      return std::array{Words{"APPEND", "large", "+"}, Words{"EXPIRE", "large", "100000"},
                        Words{"SETRANGE", "large", std::to_string(i), "="}, Words{"PERSIST", "large"}}[step];
    };
    REQUIRE(first.client.count_replies(4, ":", change) == 4);
    value.append("+")[i] = '=';
    REQUIRE(directory_bytes(directory) < before + kMiB);
  }
  CHECK(first.client.info("journal_compactions") == "0");
  first.server.stop(SIGKILL);
  CHECK((start().call({"GET", "large"}) == value));
}

TEST_SUITE_END();

}  // namespace miftah::test
