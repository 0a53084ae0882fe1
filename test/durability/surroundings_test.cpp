#include <fcntl.h>
#include <sys/file.h>

#include <csignal>

#include "test/durability/journalled.hpp"

namespace miftah::test {
namespace {

namespace fs = std::filesystem;

bool logs(const Connected& live, const std::string& text) {
  return eventually([&] { return contains(live.server.log(), text); });
}

}  // namespace

TEST_SUITE_BEGIN("journal");

TEST_CASE_FIXTURE(Journalled, "an idle server notices deleted files, and writes the store out again") {
  prepare(1000);
  Connected live = start();
  const std::vector<fs::path> files = journal_files(directory);
  const auto remove_directory = [&] {
    live.server.signal(SIGSTOP);  // or it might put a file back before the last has gone
    fs::remove_all(directory);
    live.server.signal(SIGCONT);
  };
  SUBCASE("the oldest") {
    fs::remove(files.front());
  }
  SUBCASE("the newest") {
    fs::remove(files.back());
  }
  SUBCASE("one moved away") {
    fs::rename(files.at(1), directory / "elsewhere");
  }
  SUBCASE("the newest, replaced by a copy") {
    fs::copy_file(files.back(), directory / "copy");
    fs::rename(directory / "copy", files.back());
  }
  SUBCASE("the directory, moved away") {
    fs::rename(directory, directory.string() + ".old");
  }
  SUBCASE("the directory") {
    remove_directory();
  }
  SUBCASE("the directory, twice") {
    remove_directory();
    REQUIRE(logs(live, "works again"));
    remove_directory();
    REQUIRE(eventually([&] { return fs::exists(directory); }));
  }
  REQUIRE(logs(live, ".journal was deleted"));
  REQUIRE(eventually([&] { return live.client.info("journal_status") == "ok"; }));
  REQUIRE(live.call({"SET", key(1000), numbered_value(1000)}) == "+OK");
  CHECK(refusal(flags) == Has{"in use"});
  live.server.stop(SIGKILL);
  Connected second = start();
  CHECK(count_intact(second.client, 1001) == 1001);
}

TEST_CASE_FIXTURE(Journalled, "a deleted lock is made again, and so is a directory behind a link") {
  prepare(10);
  const fs::path link = directory.string() + ".link";
  fs::create_directory_symlink(directory, link);
  Connected live({"--dir", link});
  fs::remove(directory / "lock");
  CHECK(eventually([&] { return fs::exists(directory / "lock"); }));
  live.server.signal(SIGSTOP);
  fs::remove_all(directory);
  live.server.signal(SIGCONT);
  CHECK(live.server.stop(SIGTERM) == 0);
  Connected second = start();
  CHECK(count_intact(second.client, 10) == 10);
}

TEST_CASE_FIXTURE(Journalled, "a clean stop notices a deleted directory, even without inotify") {
  prepare(10);
  shim.inject(Fault::NoInotify);
  Connected live = start();
  fs::remove_all(directory);
  CHECK(live.server.stop(SIGTERM) == 0);
  CHECK(live.server.log() == Has{"was deleted"});
  Connected second = start();
  CHECK(count_intact(second.client, 10) == 10);
}

TEST_CASE_FIXTURE(Journalled, "a journal that has taken the place of a deleted directory is left alone") {
  prepare(10);
  Connected live = start();
  live.server.signal(SIGSTOP);
  fs::remove_all(directory);
  prepare(5);
  const auto before = snapshot(directory);
  live.server.signal(SIGCONT);
  CHECK(live.server.stop(SIGTERM) == 1);
  CHECK(live.server.log() == Has{"holds another journal"});
  CHECK((snapshot(directory) == before));
}

TEST_CASE_FIXTURE(Journalled,
                  "either lock keeps a server out: the file's, and the directory's of version 0.1.0") {
  prepare(1);
  for (const fs::path& path : {directory / "lock", directory}) {
    const Descriptor held(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    REQUIRE(::flock(held.get(), LOCK_EX | LOCK_NB) == 0);
    CHECK(refusal(flags) == Has{"in use by another server"});
  }
}

TEST_CASE_FIXTURE(Journalled, "a lost write is noticed even if only the descriptor that wrote is told") {
  size_t size = 1;
  SUBCASE("in the last file") {}
  SUBCASE("in a file that has ended") {
    size = 5 * kMiB;
  }
  Connected live = start({"--fsync", "always"});
  shim.inject(Fault::LostWrite);
  CHECK(turns_down(live.server, {"SET", "k", std::string(size, 'v')}));
  CHECK(live.server.log() == Has{"cannot sync the journal: Input/output error"});
  shim.clear(Fault::LostWrite);
}

TEST_CASE_FIXTURE(Journalled, "a file system with no sync for directories holds a journal") {
  shim.inject(Fault::NoDirectorySync);
  Connected first = start({"--fsync", "always"});
  write_keys(first.client, 500);
  CHECK(first.server.stop(SIGTERM) == 0);
  Connected second = start();
  CHECK(count_intact(second.client, 500) == 500);
}

TEST_CASE_FIXTURE(Journalled, "reading many expired keys on a full disk leaves no need for a rewrite") {
  constexpr size_t kKeys = 20'000;
  const auto name = [](size_t i) { return key(i) + std::string(50, 'k'); };
  Connected live = start();
  // Time stands still in a transaction, so the keys all fall due together.
  std::vector<Words> sets;
  sets.reserve(kKeys);
  for (size_t i = 0; i < kKeys; ++i) sets.push_back({"SET", name(i), "v", "PX", "3000"});
  REQUIRE(live.client.transact(sets).items.size() == kKeys);
  shim.inject(Fault::DiskFull);
  REQUIRE(turns_down(live.server, {"SET", "k", "v"}));
  REQUIRE(eventually([&] { return live.call({"GET", name(kKeys - 1)}) == "(nil)"; }));
  CHECK(live.client.count_replies(kKeys, "(nil)", [&](size_t i) { return Words{"GET", name(i)}; }) == kKeys);

  shim.clear(Fault::DiskFull);
  REQUIRE(logs(live, "works again"));
  CHECK(live.client.info("journal_compactions") == "0");
  CHECK(live.call({"SET", "k", "w"}) == "+OK");
}

TEST_CASE_FIXTURE(Journalled, "a replay stays within a small memory limit") {
  for (const size_t size : {kKiB, 2 * kMiB}) {
    for (const Words& policy : {Words{}, Words{"--evict"}}) {
      INFO("values of ", size, " bytes", policy.empty() ? "" : ", evicting");
      fs::remove_all(directory);
      const Words limited = flags + Words{"--maxmemory", "16mb"} + policy;
      Connected first(limited);
      const auto set = [&](size_t i) { return Words{"SET", key(i), std::string(size, 'v')}; };
      REQUIRE(first.client.count_replies(20 * kMiB / size, "+OK", set) * size >= 4 * kMiB);
      const int64_t kept = first.client.number({"DBSIZE"});
      REQUIRE(first.server.stop(SIGTERM) == 0);

      Connected second(limited);
      CHECK(second.client.number({"DBSIZE"}) == kept);
      if (kResidentMemoryIsMeaningful) CHECK(second.server.peak_resident_bytes() <= 16 * kMiB);
    }
  }
}

TEST_CASE_FIXTURE(Journalled, "a directory that holds only what Redis left is told how to bring it in") {
  for (const std::string name : {"dump.rdb", "appendonly.aof", "appendonlydir/appendonly.aof.manifest"}) {
    fs::remove_all(directory);
    fs::create_directories((directory / name).parent_path());
    write_file(directory / name, "theirs");
    const std::string log = start().server.log();
    CHECK(log == Has{name.substr(0, name.find('/')) + " is not read"});
    CHECK(log == Has{"load it in Redis, then run the importer"});
    CHECK_FALSE(contains(start().server.log(), "is not read"));
    CHECK(read_file(directory / name) == "theirs");
  }
}

TEST_SUITE_END();

}  // namespace miftah::test
