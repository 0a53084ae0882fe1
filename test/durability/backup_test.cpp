#include "test/durability/journalled.hpp"
#include "test/support/seed.hpp"

namespace miftah::test {

namespace fs = std::filesystem;

TEST_SUITE_BEGIN("journal");

TEST_CASE_FIXTURE(Journalled,
                  "a backup of a busy, compacting server holds all that was acknowledged before it") {
  Connected live(flags);
  INFO(how_to_repeat());
  Workload workload(seed() + 3);
  Workload::write_ballast(live.server);
  workload.connect(live.server);

  for (int backups = 0; backups < 4 || live.client.info_number("journal_compactions") < 2; ++backups) {
    REQUIRE(backups < 100);
    for (int round = 0; round < 200 && live.client.info("journal_compacting") == "0" && backups > 0;
         ++round) {
      workload.run_round();
    }
    const TempDir elsewhere;
    const fs::path copy = elsewhere.path() / "the backup";
    const Workload::Progress promised = workload.acknowledged();
    Process backup(backup_command(directory, copy));
    for (int round = 0; round < 100 && backup.running(); ++round) workload.run_round();
    REQUIRE_MESSAGE(backup.wait() == 0, backup.log());
    CHECK(fs::status(copy).permissions() == fs::perms::owner_all);

    const Server restored({"--dir", copy});
    CHECK_FALSE(contains(restored.log(), "missing"));
    workload.check(restored, promised);
    Workload::check_ballast(restored);
  }
  for (const auto& entry : fs::directory_iterator(directory)) CHECK_FALSE(entry.is_directory());
}

TEST_CASE_FIXTURE(Journalled, "a backup overwrites nothing, and is not made of a missing or broken journal") {
  prepare(1000);
  const TempDir occupied;
  write_file(occupied.path() / "precious", "");
  const auto before = snapshot(occupied.path());
  CHECK(Process(backup_command(directory, occupied.path())).wait() > 0);
  CHECK(Process(backup_command(occupied.path(), occupied.path() / "copy")).wait() > 0);
  fs::remove(journal_files(directory).at(1));
  CHECK(Process(backup_command(directory, occupied.path() / "copy")).wait() > 0);
  CHECK((snapshot(occupied.path()) == before));
}

TEST_CASE_FIXTURE(Journalled,
                  "a backup that ends with a full file raises no alarm, and one cut short is refused") {
  prepare(1000);
  // Under heavy writes the last file fills up, and the next begins, while the backup is copying.
  fs::remove(journal_files(directory).back());
  const TempDir elsewhere;
  const fs::path copy = elsewhere.path() / "copy";
  REQUIRE(Process(backup_command(directory, copy)).wait() == 0);
  const fs::path last = journal_files(copy).back();

  SUBCASE("whole") {
    for (int life = 0; life < 2; ++life) {
      Connected restored({"--dir", copy});
      CHECK_FALSE(contains(restored.server.log(), "missing"));
      CHECK(count_intact(restored.client, 1000) > 700);
    }
  }
  SUBCASE("as version 0.1.0 made it, without the note") {
    REQUIRE(fs::remove(copy / "0-backup-bytes"));
    Connected restored({"--dir", copy});
    CHECK(count_intact(restored.client, 1000) > 700);
  }
  SUBCASE("cut short") {
    SUBCASE("by a file") {
      fs::remove(last);
    }
    SUBCASE("by a byte") {
      fs::resize_file(last, fs::file_size(last) - 1);
    }
    SUBCASE("but padded with zeros to its size") {
      const auto size = fs::file_size(last);
      fs::resize_file(last, size - 100);
      fs::resize_file(last, size);
    }
    SUBCASE("to its note") {
      for (const fs::path& file : journal_files(copy)) fs::remove(file);
    }
    const auto before = snapshot(copy);
    CHECK(refusal({"--dir", copy}) == Has{"copy it again"});
    CHECK((snapshot(copy) == before));
  }
}

TEST_SUITE_END();

}  // namespace miftah::test
