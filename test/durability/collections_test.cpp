#include <csignal>

#include "test/durability/collection_workload.hpp"
#include "test/durability/journalled.hpp"
#include "test/durability/traced.hpp"

namespace miftah::test {
namespace {

namespace fs = std::filesystem;
using Kind = Event::Kind;

bool compacting(Client& observer) {
  return observer.info("journal_compacting") == "1";
}

// Overwrites a string, since the writes to collections are too small to fill the journal soon.
void start_compaction(Client& observer) {
  for (int writes = 0; !compacting(observer); ++writes) {
    REQUIRE(writes < 2000);
    REQUIRE(observer.call({"SET", "padding", std::string(256 * kKiB, 'p')}) == "+OK");
  }
}

// Returns the last step that was acknowledged while the compaction still ran, or 0.
size_t write_through_compaction(CollectionWorkload& workload, Client& observer, size_t most_rounds = 5000) {
  size_t last = 0;
  for (size_t round = 0; round < most_rounds; ++round) {
    workload.run_round();
    if (!compacting(observer)) break;
    last = workload.acknowledged().front();
  }
  return last;
}

}  // namespace

TEST_SUITE_BEGIN("crashes");

TEST_CASE("large collections that change while they are compacted survive kill -9, during it and after") {
  const TempDir directory;
  INFO(how_to_repeat());
  CollectionWorkload workload(seed());
  std::mt19937 random(seed());
  size_t kills_inside = 0;
  size_t kills_after = 0;

  for (int life = 0;; ++life) {
    INFO("life ", life);
    Connected live({"--dir", directory.path(), "--fsync", life % 3 == 2 ? "always" : "everysec"});
    workload.resume(live.server);
    if (kills_inside >= 3 && kills_after >= 3) break;
    REQUIRE_MESSAGE(life < 30, "too few kills fell inside a compaction, or after one that met changes");

    workload.run_round();
    start_compaction(live.client);
    const fs::path oldest = journal_files(directory.path()).front();
    // Only once the old files are gone does recovery depend on the copy alone.
    const bool to_end = kills_after < kills_inside;
    const bool met_changes =
        write_through_compaction(workload, live.client, to_end ? 5000 : random() % 12) > 0;
    if (to_end) REQUIRE(eventually([&] { return !exists(oldest); }));

    workload.send_round();
    const bool inside = compacting(live.client);
    REQUIRE(live.server.stop(SIGKILL) == -SIGKILL);
    workload.collect_round();
    kills_inside += inside && exists(oldest) ? 1 : 0;
    kills_after += to_end && met_changes ? 1 : 0;
  }
}

TEST_CASE_FIXTURE(TracedWith<CollectionWorkload>,
                  "a power cut during or after a compaction leaves large collections as they once were") {
  std::string fsync = "always";
  SUBCASE("always") {}
  SUBCASE("everysec") {
    fsync = "everysec";
  }
  size_t first = 0;
  size_t last = 0;
  {
    Connected live(flags(fsync), shim.environment());
    Workload::write_ballast(live.server);
    workload.connect(live.server);
    for (int tries = 0; last <= first; ++tries) {
      REQUIRE_MESSAGE(tries < 5, "no compaction met a change");
      workload.run_round();
      start_compaction(live.client);
      first = workload.acknowledged().front();
      last = write_through_compaction(workload, live.client);
    }
    REQUIRE(eventually([&] { return !exists(shim.data() / "0000000001.journal"); }));
    workload.run_round();
  }
  check_cuts(fsync == "always", 2, {Kind::Send, Kind::Write},
             [&](const Workload::Progress& steps) { return steps.front() > first && steps.front() <= last; });
  check_cuts(fsync == "always", 1, {Kind::Unlink, Kind::SyncDone},
             [&](const Workload::Progress& steps) { return steps.front() >= last; });
}

TEST_SUITE_END();
TEST_SUITE_BEGIN("journal");

TEST_CASE_FIXTURE(Journalled, "a backup made while collections change and are compacted holds them whole") {
  INFO(how_to_repeat());
  Connected live(flags);
  CollectionWorkload workload(seed() + 4);
  workload.connect(live.server);
  workload.run_round();
  start_compaction(live.client);

  const TempDir elsewhere;
  const fs::path copy = elsewhere.path() / "copy";
  const Workload::Progress promised = workload.acknowledged();
  Process backup(backup_command(directory, copy));
  for (int round = 0; round < 100 && backup.running(); ++round) workload.run_round();
  REQUIRE_MESSAGE(backup.wait() == 0, backup.log());
  workload.check(Server({"--dir", copy}), promised);
}

TEST_CASE_FIXTURE(Journalled, "--repair keeps every collection of a sound journal") {
  INFO(how_to_repeat());
  CollectionWorkload workload(seed() + 5);
  {
    Connected live(flags);
    workload.connect(live.server);
    workload.run_round();
    start_compaction(live.client);
    write_through_compaction(workload, live.client, 5);
  }
  Process repair(Words{server_program(), "--repair"} + flags);
  REQUIRE_MESSAGE(repair.wait() == 0, repair.log());
  workload.check(Server(flags), workload.acknowledged());
}

TEST_CASE_FIXTURE(Journalled, "--repair leaves no collection in a state that nobody wrote") {
  const auto add_to_each_type = [](Client& client, const std::string& name, const std::string& element,
                                   size_t count) {
    for (const Words& add :
         {Words{"HSET", "hash" + name}, Words{"SADD", "set" + name}, Words{"ZADD", "zset" + name, "1"},
          Words{"RPUSH", "list" + name}, Words{"XADD", "stream" + name, "*", "field"}}) {
      const size_t copies = add.front() == "HSET" ? 2 : 1;
      const auto command = [&](size_t i) { return add + Words(copies, element + std::to_string(i)); };
      REQUIRE(client.count_replies(count, "-", command) == 0);
    }
  };
  const auto pad = [](Client& client) {
    REQUIRE(client.call({"SET", "padding", std::string(kMiB, 'p')}) == "+OK");
    REQUIRE(client.call({"DEL", "padding"}) == ":1");
  };
  Contents before;
  Contents after;
  {
    Connected live(flags);
    REQUIRE(live.call({"SELECT", "1"}) == "+OK");
    for (const std::string name : {" before", " across"}) add_to_each_type(live.client, name, "old", 2000);
    before = read_collections(live.server);
    pad(live.client);
    add_to_each_type(live.client, " across", "in the gap", 1);
    pad(live.client);
    add_to_each_type(live.client, " across", "new", 1);
    after = read_collections(live.server);
  }
  size_t damaged = 0;
  for (const fs::path& file : journal_files(directory)) {
    std::string bytes = read_file(file);
    for (size_t at = 0; (at = bytes.find("in the gap", at)) != std::string::npos; ++damaged) bytes[at] = '?';
    write_file(file, bytes);
  }
  REQUIRE(damaged >= CollectionWriter::kTypes);
  CHECK(refusal(flags) == Has{"--repair"});

  Process repair(Words{server_program(), "--repair"} + flags);
  REQUIRE_MESSAGE(repair.wait() == 0, repair.log());
  Contents repaired = read_collections(Server(flags));
  for (const auto& [key, summary] : before) {
    const bool may_be_dropped = summary != after.at(key);
    if (!may_be_dropped || repaired.contains(key)) CHECK(key + repaired[key] == key + summary);
  }
}

TEST_SUITE_END();

}  // namespace miftah::test
