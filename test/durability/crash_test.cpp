#include <algorithm>
#include <csignal>

#include "test/durability/traced.hpp"
#include "test/durability/workload.hpp"
#include "test/support/checks.hpp"
#include "test/support/seed.hpp"

namespace miftah::test {
namespace {

using Kind = Event::Kind;

// Runs until a compaction has finished, or if `or_started`, until one is under way.
void run_to_compaction(Workload& workload, const Server& server, bool or_started = false) {
  Client observer = server.connect();
  const size_t finished = observer.info_number("journal_compactions");
  for (int round = 0; observer.info_number("journal_compactions") == finished; ++round) {
    REQUIRE(round < 5000);
    if (or_started && observer.info("journal_compacting") == "1") return;
    workload.run_round();
  }
}

using Traced = TracedWith<Workload>;

}  // namespace

TEST_SUITE_BEGIN("crashes");

TEST_CASE("kill -9 at random moments, compactions among them, loses no acknowledged write and splits none") {
  const TempDir directory;
  INFO(how_to_repeat());
  Workload workload(seed());
  std::mt19937 random(seed());
  Workload::write_ballast(Server({"--dir", directory.path()}));

  constexpr int kKills = 16;
  for (int life = 0; life <= kKills; ++life) {
    INFO("life ", life);
    Server server({"--dir", directory.path(), "--fsync", life % 3 == 0 ? "always" : "everysec"});
    workload.resume(server);
    Workload::check_ballast(server);
    if (life == kKills) break;

    if (life % 4 == 2) {
      run_to_compaction(workload, server, true);
    } else {
      for (size_t rounds = random() % 4; rounds > 0; --rounds) workload.run_round();
    }
    workload.send_round();
    std::this_thread::sleep_for(std::chrono::microseconds(random() % (size_t{4} << random() % 10)));
    REQUIRE(server.stop(SIGKILL) == -SIGKILL);
    workload.collect_round();
  }
  CHECK(journal_files(directory.path()).front().filename() != "0000000001.journal");
}

TEST_CASE_FIXTURE(Traced,
                  "a power cut leaves a prefix of the writes, and with --fsync always all acknowledged") {
  std::string fsync = "always";
  size_t cuts = 3;
  SUBCASE("always") {}
  SUBCASE("everysec") {
    fsync = "everysec";
  }
  SUBCASE("always, where asynchronous syncs are not to be had") {
    shim.inject(Fault::NoAio);
    cuts = 1;
  }
  {
    const Server server(flags(fsync), shim.environment());
    Workload::write_ballast(server);
    workload.connect(server);
    run_to_compaction(workload, server);
    for (int round = 0; round < 5; ++round) workload.run_round();
    CHECK(server.status("Threads") == 1);
    REQUIRE(eventually([&] { return !exists(shim.data() / "0000000001.journal"); }));
  }
  check_cuts(fsync == "always", cuts, {Kind::Send, Kind::Write, Kind::Create, Kind::SyncDone, Kind::Unlink});
}

TEST_CASE_FIXTURE(Traced,
                  "with --fsync everysec a write becomes safe by itself, and at once on a clean stop") {
  Server server(flags("everysec"), shim.environment());
  workload.connect(server);
  for (int round = 0; round < 15; ++round) workload.run_round();
  REQUIRE(write_mark(server, "idle") == "+OK");
  CHECK(eventually([&] {
    std::this_thread::sleep_for(400ms);
    return survives_power_cut("idle");
  }));

  REQUIRE(write_mark(server, "stopping") == "+OK");
  CHECK(server.stop(SIGTERM) == 0);
  CHECK(survives_power_cut("stopping"));
}

TEST_CASE_FIXTURE(Traced, "what a server replays after a kill is synced before it is served") {
  Server killed(flags("everysec"), shim.environment());
  workload.connect(killed);
  for (int round = 0; round < 15; ++round) workload.run_round();
  REQUIRE(write_mark(killed, "cached") == "+OK");
  killed.stop(SIGKILL);

  const Server successor(flags("everysec"), shim.environment());
  CHECK(survives_power_cut("cached"));
}

TEST_CASE_FIXTURE(Traced, "a batch that follows a short request gets its replies in one send") {
  if (kServerIsSanitized) return;  // the batch would outlast its turn
  const Server server({"--no-journal"}, shim.environment());
  std::array clients{server.connect(), server.connect()};
  for (Client& client : clients) REQUIRE(client.ask("PING") == "VALUE PONG");

  server.signal(SIGSTOP);
  for (Client& client : clients) client.send(repeat("GET k\n", 100));
  server.signal(SIGCONT);
  for (Client& client : clients) {
    client.finish_sending();
    CHECK(client.read_to_end() == repeat("NOT_FOUND\n", 100));
  }
  CHECK(traced(Kind::Send) == 2 * clients.size());
}

TEST_CASE_FIXTURE(Traced, "with --fsync always, concurrent clients share each sync") {
  const Server server(flags("always"), shim.environment());
  std::vector<Client> clients;
  while (clients.size() < 50) clients.push_back(server.connect());
  for (Client& client : clients) REQUIRE(client.ask("PING") == "VALUE PONG");

  const auto before = traced(Kind::SyncBegin);
  server.signal(SIGSTOP);
  for (Client& client : clients) client.send("INCR counter\n");
  server.signal(SIGCONT);
  for (Client& client : clients) REQUIRE(client.read_line() == Starts{"VALUE "});
  CHECK(traced(Kind::SyncBegin) > before);
  CHECK(traced(Kind::SyncBegin) < before + 10);
}

TEST_CASE_FIXTURE(Traced,
                  "a failing disk gets no write acknowledged, and recovery from it survives power cuts") {
  Fault fault = Fault::FailedSync;
  size_t size = 10 * kKiB;
  SUBCASE("a failed sync") {}
  SUBCASE("a failed sync in place") {
    shim.inject(Fault::NoAio);
  }
  SUBCASE("no room for a write that spans files") {
    fault = Fault::DiskFull;
    size = 5 * kMiB;
  }
  Connected live(flags("always"), shim.environment());
  Workload::write_ballast(live.server);
  workload.connect(live.server);
  for (int round = 0; round < 3; ++round) workload.run_round();

  // A round trip lets the server finish its own last write first.
  REQUIRE(live.client.info("journal_status") == "ok");
  shim.inject(fault);
  CHECK(turns_down(live.server, {"SET", "mark", std::string(size, 'm')}));
  CHECK(live.client.info("journal_status") == "failed");
  CHECK(write_mark(live.server, "refused") == Starts{"-MISCONF"});
  workload.check(live.server, workload.acknowledged());

  shim.clear(fault);
  REQUIRE(eventually([&] { return live.client.info("journal_status") == "ok"; }));
  workload.run_round();
  REQUIRE(write_mark(live.server, "recovered") == "+OK");
  CHECK(survives_power_cut("recovered"));
  REQUIRE(live.server.stop(SIGTERM) == 0);
  check_cuts(true, 2, {Kind::Write, Kind::Create, Kind::SyncDone});
}

TEST_CASE_FIXTURE(Traced,
                  "with --fsync everysec, writes that a failed sync may have dropped are written again") {
  Connected live(flags("everysec"), shim.environment());
  Workload::write_ballast(live.server);
  workload.connect(live.server);
  workload.run_round();
  shim.inject(Fault::FailedSync);
  // The round may be synced already, so keep writing until a sync has something to fail on.
  REQUIRE(eventually([&] { return turns_down(live.server, {"SET", "mark", "doubtful"}); }));
  shim.clear(Fault::FailedSync);
  REQUIRE(eventually([&] { return live.client.info("journal_status") == "ok"; }));
  REQUIRE(write_mark(live.server, "recovered") == "+OK");
  REQUIRE(live.server.stop(SIGTERM) == 0);
  CHECK(survives_power_cut("recovered"));
  check_cuts(false, 3, {Kind::SyncFailed, Kind::Create, Kind::SyncDone});
}

TEST_SUITE_END();

}  // namespace miftah::test
