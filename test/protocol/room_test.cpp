// The memory policy on its own: clients are numbers, and the time is passed in.

#include "protocol/room/room.hpp"

#include <doctest/doctest.h>

#include <map>

namespace miftah::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLimit = 32 * kMiB;

struct Policy : Clients {
  explicit Policy(WhenFull when_full) : room(store, when_full) {}

  Holding holding(Handle client) const override {
    return holdings.contains(client) ? holdings.at(client) : Holding();
  }
  Traffic traffic(Handle client) const override {
    return moved.contains(client) ? moved.at(client) : Traffic();
  }

  void fill(Millis deadline = kNever, std::size_t until = kLimit * 7 / 8) {
    while (memory.stored() + 8 * kKiB < until) {
      store.set(Key(0, std::to_string(next_key++)), std::string(1000, 'v'), deadline);
    }
  }
  void hold(Handle client, Holding now_held) {
    const Holding before = std::exchange(holdings[client], now_held);
    memory.give_back(before.bytes());
    memory.book(now_held.bytes());
    room.note(client, now_held);
  }
  // Lets time pass, during which `moving` keeps sending and reading.
  std::string after(std::chrono::milliseconds time, Handle moving = -1) {
    std::string verdict = next();
    for (; time > 0ms && verdict == "none"; time -= 250ms, verdict = next()) {
      now += 250ms;
      moved[moving].sent += 16 * kKiB;
      moved[moving].read += 16 * kKiB;
    }
    return verdict;
  }
  std::string next() {
    const auto verdict = room.next_verdict(*this, now);
    if (!verdict) return "none";
    if (verdict->kind == Room::Verdict::Kind::Drop) hold(verdict->client, {});
    constexpr std::array kNames{"run ", "refuse ", "drop "};
    return kNames[static_cast<int>(verdict->kind)] + std::to_string(verdict->client);
  }

  Memory memory{kLimit};
  Store store{memory};
  Room room;
  std::map<Handle, Holding> holdings;
  std::map<Handle, Traffic> moved;
  Instant now{1h};
  std::size_t next_key = 0;
};

struct Cache : Policy {
  Cache() : Policy(WhenFull::Evict) {}
};
struct Keeping : Policy {
  Keeping() : Policy(WhenFull::Refuse) {}
};

}  // namespace

TEST_SUITE_BEGIN("room");

TEST_CASE_FIXTURE(Cache, "flushed and due keys go before any live key") {
  fill(kNever, kLimit / 2);
  const std::size_t lasting = store.size();
  SUBCASE("due") {
    fill(100);
    store.set_time(101);
  }
  SUBCASE("flushed") {
    for (int i = 0; i < 11; ++i) store.set(Key(1, std::to_string(i)), std::string(kMiB, 'v'), kNever);
    store.flush(1);
  }
  room.wait(1, {.bytes = 12 * kMiB}, false);
  CHECK(next() == "run 1");
  CHECK(store.counters().evicted == 0);
  CHECK(store.size() >= lasting);
}

TEST_CASE_FIXTURE(Cache, "a stalled client goes before cold keys, and a moving one never") {
  fill();
  hold(1, {.input = 3 * kMiB});
  SUBCASE("stalled") {
    REQUIRE(after(2500ms) == "none");
    room.wait(2, {.bytes = 2 * kMiB}, false);
    CHECK(next() == "drop 1");
    CHECK(next() == "run 2");
    CHECK(store.counters().evicted == 0);
  }
  SUBCASE("moving") {
    REQUIRE(after(10s, 1) == "none");
    room.wait(2, {.bytes = 2 * kMiB}, false);
    CHECK(next() == "run 2");
    CHECK(store.counters().evicted > 0);
  }
  SUBCASE("silent only while the server was busy") {
    REQUIRE(after(2500ms) == "none");
    moved[1].sent += 100 * kKiB;
    room.wait(2, {.bytes = 2 * kMiB}, false);
    CHECK(next() == "run 2");
  }
}

TEST_CASE_FIXTURE(Cache, "once clients hold half of the memory, the next waits for them and costs no key") {
  fill(kNever, kLimit * 4 / 10);
  hold(1, {.output = kLimit / 2, .unsent = kLimit / 2});
  room.wait(2, {.bytes = 6 * kMiB}, false);
  room.wait(3, {.bytes = kMiB}, false);
  CHECK(after(10s, 1) == "none");
  CHECK(store.counters().evicted == 0);
  CHECK_FALSE(memory.fits(kMiB));
  CHECK(memory.fits(kKiB));
  hold(1, {});
  CHECK(next() == "run 2");
  CHECK(next() == "run 3");
}

TEST_CASE_FIXTURE(Cache, "an attempt that ran out gets twice what it had") {
  fill();
  room.wait(1, {.bytes = 4 * kMiB + kKiB, .taken = 4 * kMiB}, false);
  CHECK(next() == "run 1");
  CHECK(memory.fits(8 * kMiB));
  CHECK_FALSE(memory.fits(9 * kMiB));
}

TEST_CASE_FIXTURE(Cache, "what can never fit is refused with its cause, and evicts nothing") {
  fill();
  CHECK(room.ask({.keys = kLimit}).refusal == kCanNeverFit);
  CHECK(room.ask({.bytes = kLimit, .to_store = true}).refusal == kCanNeverFit);
  CHECK(room.ask({.bytes = kMiB, .buffer = kLimit * 6 / 10}).refusal == kBuffersFull);
  CHECK(store.counters().evicted == 0);
}

TEST_CASE_FIXTURE(Keeping, "without eviction, a client waits only for memory that others will free") {
  fill();
  CHECK(room.ask({.keys = kMiB}).refusal == kStoreFull);
  hold(1, {.output = 3 * kMiB, .unsent = 3 * kMiB});
  room.wait(2, {.bytes = 8 * kMiB}, false);
  CHECK(next() == "refuse 2");
  room.wait(2, {.bytes = 2 * kMiB}, false);
  CHECK(after(10s, 1) == "none");
  CHECK(after(1500ms) == "none");
  CHECK(after(1s) == "drop 1");
  CHECK(next() == "run 2");
}

TEST_CASE_FIXTURE(Cache, "only one open-ended request grows large at a time, but announced values overlap") {
  const Need open_ended{.bytes = kMiB, .pass = Holders::kAnySize};
  for (const Handle client : {1, 2, 3, 4}) hold(client, {.input = kMiB});
  CHECK(room.may_receive(1, open_ended));
  CHECK_FALSE(room.may_receive(2, open_ended));
  CHECK(room.may_receive(3, {.bytes = kMiB, .pass = 10 * kMiB}));
  CHECK_FALSE(room.may_receive(4, {.bytes = kMiB, .pass = 10 * kMiB}));
  CHECK(room.may_receive(4, {.bytes = kMiB, .pass = 5 * kMiB}));
  hold(3, {});
  hold(4, {});

  room.wait(2, open_ended, false);
  CHECK(after(10s, 1) == "none");
  SUBCASE("until the first has run") {
    hold(1, {.input = 100});
    CHECK(next() == "run 2");
  }
  SUBCASE("or has stalled, after which the newest goes first") {
    hold(5, {.input = kMiB});
    room.wait(5, open_ended, false);
    CHECK(after(3s) == "run 5");
  }
}

TEST_CASE_FIXTURE(Keeping, "nobody is waited for, or dropped, whose memory would not help") {
  fill();
  hold(1, {.lasting = 2 * kKiB});
  REQUIRE(after(3s) == "none");
  hold(2, {.input = 5 * kKiB});
  room.wait(3, {.bytes = 5 * kMiB}, false);
  CHECK(next() == "refuse 3");
  hold(2, {.output = 3 * kMiB, .unsent = 3 * kMiB});
  room.wait(3, {.bytes = 2 * kMiB}, false);
  CHECK(after(10s, 2) == "none");
}

TEST_CASE_FIXTURE(Cache, "nothing gives way for a client that is reading its replies") {
  fill();
  hold(1, {.input = 2 * kMiB, .output = kMiB, .unsent = kMiB});
  room.wait(1, {.bytes = 2 * kMiB, .pass = Holders::kAnySize}, false);
  CHECK(after(10s, 1) == "none");
  CHECK(store.counters().evicted == 0);
  CHECK(after(3s) == "run 1");
}

TEST_CASE_FIXTURE(Cache, "with nobody holding anything, the policy never asks for a turn") {
  fill();
  hold(1, {.input = 100});
  CHECK(next() == "none");
  CHECK(room.next_look() == Instant::max());
}

TEST_SUITE_END();

}  // namespace miftah::test
