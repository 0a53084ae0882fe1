#include <doctest/doctest.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <map>

#include "store/journal/compactor.hpp"
#include "store/journal/recovery.hpp"
#include "store/journal/repair.hpp"
#include "test/support/common.hpp"
#include "test/support/temp_dir.hpp"

namespace miftah::test {
namespace {

namespace fs = std::filesystem;

// "db/key" to "value@deadline".
using Contents = std::map<std::string, std::string>;

struct Opened {
  explicit Opened(const fs::path& path, Millis now = 1, std::size_t limit = Memory().limit)
      : memory(limit), directory(path) {
    spdlog::set_level(spdlog::level::off);
    store.set_when_full(WhenFull::Evict);
    journal = recover(directory, store, {.now = now});
  }

  void set(std::string_view key, std::string_view value, Millis deadline = kNever) {
    store.set(Key(0, key), value, deadline);
    journal->commit();
  }

  Contents contents() const {
    Contents all;
    for (Db db = 0; db < kDatabases; ++db) {
      Entries seen;
      for (Cursor cursor = 0; cursor < kEndCursor;) cursor = store.walk(db, cursor, 1000, seen);
      for (const Entry& key : seen) {
        const Millis deadline = key.record.deadline();
        all[fmt::format("{}/{}", db, key.record.key())] =
            std::string(key.record.value()) + (deadline == kNever ? "" : "@" + std::to_string(deadline));
      }
    }
    return all;
  }

  Memory memory;
  Store store{memory};
  Directory directory;
  std::unique_ptr<Journal> journal;
};

// Makes this the directory's only file.
void plant(const fs::path& directory, const std::string& log) {
  for (const auto& entry : fs::directory_iterator(directory)) fs::remove_all(entry);
  std::ofstream(directory / Directory::name_of(1), std::ios::binary) << log;
}

std::string refusal(const fs::path& directory) {
  try {
    const Opened opened(directory);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

// One frame for each kind of change. Returns the store's contents before and after each.
std::vector<Contents> write_story(Opened& opened) {
  Store& store = opened.store;
  std::vector<Contents> states{opened.contents()};
  const auto end_frame = [&] {
    opened.journal->commit();
    states.push_back(opened.contents());
  };
  store.set(Key(0, "a"), "one", kNever);
  store.set(Key(3, "b"), "two", 500);
  end_frame();
  store.patch(Key(0, "a"), 3, "more");
  store.set_zeros(Key(15, "z"), 2, kNever);
  end_frame();
  store.set_deadline(Key(3, "b"), 9'000'000'000'000);
  store.rename(Key(0, "a"), Key(0, "c"));
  end_frame();
  store.set(Key(7, "doomed"), "", kNever);
  end_frame();
  store.flush(7);
  end_frame();
  return states;
}

Contents story_ending() {
  return {{"0/c", "onemore"}, {"3/b", "two@9000000000000"}, {"15/z", std::string(2, '\0')}};
}

template <typename Work>
void with_full_disk(Work work) {
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{.rlim_cur = 0, .rlim_max = usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &full);
  work();
  ::setrlimit(RLIMIT_FSIZE, &usual);
}

// Three files and a little more.
void write_several_files(const fs::path& path) {
  Opened opened(path);
  for (int i = 0; i < 130; ++i) opened.set(std::to_string(i), std::string(100 * kKiB, 'v'));
  opened.journal->settle();
}

}  // namespace

TEST_CASE("a log cut at any byte, or ending in zeros, recovers a prefix of its frames") {
  const TempDir dir;
  std::vector<Contents> states;
  {
    Opened opened(dir.path());
    states = write_story(opened);
  }
  const std::string log = read_file(dir.path() / Directory::name_of(1));
  std::size_t reached = 0;
  for (std::size_t cut = 0; cut <= log.size(); ++cut) {
    CAPTURE(cut);
    plant(dir.path(), log.substr(0, cut) + std::string(cut % 2 * 100, '\0'));
    Contents recovered;
    {
      Opened opened(dir.path());
      recovered = opened.contents();
      opened.set("later", "write");
    }
    // Zeros can complete a frame that ends in zeros, and the next cut then takes it away again.
    reached = std::find(states.begin() + static_cast<std::ptrdiff_t>(std::max<std::size_t>(reached, 1) - 1),
                        states.end(), recovered) -
              states.begin();
    REQUIRE_LT(reached, states.size());
    recovered["0/later"] = "write";
    REQUIRE(Opened(dir.path()).contents() == recovered);
  }
  CHECK(states[reached] == story_ending());
}

TEST_CASE("a change to any synced byte is refused by file and offset, and nothing on disk changes") {
  const TempDir dir;
  {
    Opened opened(dir.path());
    write_story(opened);
    opened.journal->settle();
  }
  const fs::path file = dir.path() / Directory::name_of(1);
  const std::string log = read_file(file);
  // The last piece only says that the rest is synced.
  for (std::size_t at = 0; at < log.size() - sizeof(PieceHeader); ++at) {
    CAPTURE(at);
    std::string damaged = log;
    damaged[at] = static_cast<char>(damaged[at] ^ 1 << at % 8);
    plant(dir.path(), damaged);
    const std::string error = refusal(dir.path());
    REQUIRE((contains(error, file.string()) && contains(error, "offset")));
    REQUIRE(read_file(file) == damaged);
    REQUIRE_EQ(std::distance(fs::directory_iterator(dir.path()), {}), 2);  // with the lock
  }
}

TEST_CASE("a missing file is refused, the oldest too") {
  for (const FileNumber missing : {1, 2}) {
    const TempDir dir;
    write_several_files(dir.path());
    fs::remove(dir.path() / Directory::name_of(missing));
    CHECK(contains(refusal(dir.path()), Directory::name_of(missing) + " is missing"));
  }
}

TEST_CASE("a frame that spans files counts only with its last piece") {
  const TempDir dir;
  const std::string large = std::string(9 * kMiB, 'x') + "end";
  {
    Opened opened(dir.path());
    opened.set("key", "small");
    opened.set("key", large, 77);
  }
  SUBCASE("whole") {
    CHECK(Opened(dir.path()).contents() == Contents{{"0/key", large + "@77"}});
  }
  SUBCASE("without its middle") {
    fs::remove(dir.path() / Directory::name_of(2));
    CHECK(Opened(dir.path()).contents() == Contents{{"0/key", "small"}});
    CHECK(fs::exists(dir.path() / (Directory::name_of(3) + ".torn")));
  }
}

TEST_CASE("changes that were undone never come back, however many of them had been written") {
  for (const std::size_t size : {std::size_t{10}, 600 * kKiB, 9 * kMiB}) {
    CAPTURE(size);
    const TempDir dir;
    {
      Opened opened(dir.path());
      opened.store.set(Key(0, "before"), "1", kNever);
      opened.store.begin();
      opened.store.erase(Key(0, "before"));
      opened.store.set(Key(0, "undone"), std::string(size, 'u'), kNever);
      opened.store.undo();
      opened.set("after", "2");
      opened.journal->settle();
    }
    CHECK(Opened(dir.path()).contents() == Contents{{"0/before", "1"}, {"0/after", "2"}});
  }
}

TEST_CASE("replay expires nothing until it ends") {
  const TempDir dir;
  {
    Opened opened(dir.path());
    opened.set("kept", "v", 100);
    opened.store.set_deadline(Key(0, "kept"), kNever);
    opened.set("gone", "old");
    opened.set("gone", "new", 100);
  }
  Opened later(dir.path(), 200);
  CHECK(later.store.find(Key(0, "kept")));
  CHECK_FALSE(later.store.find(Key(0, "gone")));
}

TEST_CASE("a stop after any step of a compaction under writes loses nothing") {
  const TempDir dir;
  const TempDir copy;
  Opened opened(dir.path());
  for (int i = 0; i < 400; ++i) opened.set(std::to_string(i), std::string(i % 50 == 0 ? 200000 : 1000, 'v'));
  Compactor compactor(opened.store, *opened.journal);
  compactor.begin();
  for (int step = 0; compactor.active(); ++step) {
    if (compactor.has_work()) compactor.step();
    for (int i = step; i < 400; i += 40) {
      opened.store.patch(Key(0, std::to_string(i)), 1000 + step, "appended");
      opened.store.rename(Key(0, std::to_string(i + 20)), Key(0, "renamed" + std::to_string(i)));
    }
    opened.journal->commit();
    if (step % 3 == 2) opened.journal->settle();
    fs::remove_all(copy.path());
    fs::copy(dir.path(), copy.path());
    REQUIRE(Opened(copy.path()).contents() == opened.contents());
  }
  CHECK_FALSE(fs::exists(dir.path() / Directory::name_of(1)));
}

TEST_CASE("a transaction that a failed write lost comes back whole, however far the mending got") {
  const TempDir dir;
  const std::string large(kMiB, 'b');
  {
    Opened opened(dir.path());
    opened.set("a", "old");
    with_full_disk([&] {
      opened.store.erase(Key(0, "a"));
      opened.set("b", large);
    });
    REQUIRE(opened.journal->health() == Journal::Health::Broken);
    Compactor compactor(opened.store, *opened.journal);
    SUBCASE("killed before the new start is named") {
      compactor.begin();
      while (compactor.has_work()) compactor.step();
      CHECK(opened.journal->health() == Journal::Health::Settling);
    }
    SUBCASE("stopped cleanly before the first retry") {
      CHECK(compactor.close_journal());
    }
  }
  CHECK(Opened(dir.path()).contents() == Contents{{"0/b", large}});
}

TEST_CASE("a large value that is long gone takes no room from a replay") {
  const TempDir dir;
  {
    Opened opened(dir.path());
    opened.set("large", std::string(6 * kMiB, 'v'));
    opened.store.erase(Key(0, "large"));
    for (int i = 0; i < 130; ++i) opened.set(std::to_string(i), std::string(100 * kKiB, 'v'));
  }
  CHECK_EQ(Opened(dir.path(), 1, 16 * kMiB).store.size(), 130);
}

TEST_CASE("repair keeps the sound frames, and drops a key whose base value was lost") {
  const TempDir dir;
  {
    Opened opened(dir.path());
    opened.set("before", "1");
    opened.set("patched", "old");
    opened.set("patched", "LOST");
    opened.store.patch(Key(0, "patched"), 4, "!");
    opened.set("after", "2");
    opened.journal->settle();
  }
  std::string log = read_file(dir.path() / Directory::name_of(1));
  log[log.find("LOST")] = 'l';
  plant(dir.path(), log);
  {
    Memory memory;
    Store store(memory);
    CHECK(contains(repair(Directory(dir.path()), store, Recovery().progress), "lost the writes from"));
  }
  CHECK(Opened(dir.path()).contents() == Contents{{"0/before", "1"}, {"0/after", "2"}});
  CHECK(read_file(dir.path() / "damaged-1" / Directory::name_of(1)) == log);
}

TEST_CASE("a directory written in format 1 still opens whole") {
  const TempDir dir;
  fs::copy(fs::path(__FILE__).parent_path() / "format-1", dir.path());
  Contents expected = story_ending();
  expected["0/compacted"] = std::string(200, 'c');
  {
    Opened opened(dir.path());
    CHECK(opened.contents() == expected);
    opened.set("later", "in format 2");
  }
  expected["0/later"] = "in format 2";
  CHECK(Opened(dir.path()).contents() == expected);
  CHECK_FALSE(contains(read_file(dir.path() / Directory::name_of(3)), "in format 2"));
}

}  // namespace miftah::test
