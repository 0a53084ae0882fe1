#include "store/store.hpp"

#include <doctest/doctest.h>

#include <random>
#include <set>
#include <string>
#include <unordered_map>

namespace miftah::test {
namespace {

struct Fixture {
  explicit Fixture(Store::WhenFull when_full = Store::WhenFull::Refuse) : store(memory, when_full) {}

  void set(const std::string& key, std::string_view value, Millis deadline = kNever) {
    store.set(Key(0, key), value, deadline);
  }
  bool admit(const std::string& name, std::size_t size) {
    const Key key(0, name);
    return store.admit(store.demand(key, size, kNever), key);
  }
  bool set_if_room(const std::string& key, std::string_view value) {
    const bool admitted = admit(key, value.size());
    if (admitted) set(key, value);
    return admitted;
  }
  void fill(const std::string& prefix, int count, Millis deadline = kNever) {
    for (int i = 0; i < count; ++i) set(prefix + std::to_string(i), "value", deadline);
  }
  bool has(const std::string& key) { return static_cast<bool>(store.find(Key(0, key))); }

  Memory memory;
  Store store;
};

// The store beside a plain map, under the same random operations.
class Twins : public Fixture {
 public:
  void step(std::size_t key_space) {
    const std::string name = random_key(key_space);
    const Key key(0, name);
    const bool known = live(name);
    switch (below(7)) {
      case 0:
      case 1:
        model_[name] = {random_value(), random_deadline()};
        return store.set(key, model_[name].value, model_[name].deadline);
      case 2: REQUIRE_EQ(store.erase(key), model_.erase(name) == 1); return;
      case 3: return known ? patch(key, model_[name].value) : store.patch(key, 0, "ignored");
      case 4: return store.set_deadline(key, known ? model_[name].deadline = random_deadline() : 1);
      case 5: return rename(name, random_key(key_space));
      default: return check(name);
    }
  }

  void check(const std::string& name) {
    const Record record = store.find(Key(0, name));
    REQUIRE_EQ(static_cast<bool>(record), live(name));
    if (record) REQUIRE((record.value() == model_[name].value && record.deadline() == model_[name].deadline));
  }

  void check_all() {
    while (store.earliest_deadline() < store.now()) store.sweep();
    std::erase_if(model_, [&](const auto& entry) { return entry.second.deadline < store.now(); });
    REQUIRE_EQ(store.size(0), model_.size());
    std::size_t timed = 0;
    for (const auto& [name, entry] : model_) {
      check(name);
      timed += entry.deadline == kNever ? 0 : 1;
    }
    REQUIRE_EQ(store.timed_keys(0), timed);
  }

 private:
  struct Entry {
    std::string value;
    Millis deadline;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }
  Millis random_deadline() { return below(3) == 0 ? store.now() + below(50) : kNever; }
  std::string random_key(std::size_t key_space) {
    const std::size_t id = below(key_space);
    return std::to_string(id) + std::string(id % 97 == 0 ? 240 + id % 20 : id % 9, 'k');
  }
  std::string random_value() {
    const std::size_t size = below(50) == 0 ? 4080 + below(32) : below(below(20) == 0 ? 600 : 24);
    return std::to_string(random_())
        .substr(0, size)
        .append(size, static_cast<char>(below(256)))
        .substr(0, size);
  }
  bool live(const std::string& name) {
    const auto found = model_.find(name);
    if (found != model_.end() && found->second.deadline < store.now()) model_.erase(found);
    return model_.contains(name);
  }
  void patch(const Key& key, std::string& value) {
    const std::size_t offset = below(value.size() + 8);
    const std::string bytes(below(12), 'p');
    value.resize(std::max(value.size(), offset + bytes.size()));
    value.replace(offset, bytes.size(), bytes);
    store.patch(key, offset, bytes);
  }
  void rename(const std::string& from, const std::string& to) {
    store.rename(Key(0, from), Key(0, to));
    if (from == to || !live(from)) return;
    model_[to] = Entry(model_[from]);
    model_.erase(from);
  }

  std::mt19937_64 random_{1};
  std::unordered_map<std::string, Entry> model_;
};

}  // namespace

TEST_CASE("the store agrees with a map under random operations") {
  Twins twins;
  for (const std::size_t key_space : {10, 1000, 40000, 100}) {
    for (int i = 0; i < 120000; ++i) {
      twins.step(key_space);
      if (i % 1000 == 0) twins.store.set_time(twins.store.now() + 1);
    }
    twins.check_all();
  }
}

TEST_CASE("keys that differ in any one byte, or in length, are told apart") {
  for (std::size_t size = 0; size < 50; ++size) {
    const std::string name(size, 'k');
    REQUIRE(same_bytes(name, std::string(size, 'k')));
    REQUIRE_FALSE(same_bytes(name, name + 'k'));
    for (std::size_t at = 0; at < size; ++at) {
      std::string other = name;
      other[at] = 'j';
      REQUIRE_FALSE(same_bytes(name, other));
    }
  }
}

TEST_CASE("a size class holds its size and wastes at most 3 bytes or 3.2%") {
  for (std::size_t size = 3; size < 70 * kMiB; size += size / 301 + 1) {
    const std::size_t slot = Heap::slot_size_for(size);
    REQUIRE((slot >= size && slot - size <= std::max<std::size_t>(3, size / 31)));
    REQUIRE_EQ(Heap::slot_size_for(slot), slot);
  }
}

TEST_CASE("a size class stays whole across its chunks") {
  Memory memory;
  Heap heap(memory);
  std::vector<Ref> refs(600000);
  for (std::size_t i = 0; i < refs.size(); ++i) put(heap.at(refs[i] = heap.allocate(8)), i);
  for (std::size_t last = refs.size() - 1; last > 0; --last) {
    heap.release(refs[0]);
    if (load<std::size_t>(heap.at(refs[0])) != last) FAIL("the last slot did not fill the gap");
  }
  while (!memory.slack.keepers.empty()) memory.slack.return_oldest();
  CHECK_LE(memory.stored + memory.slack.bytes, 64 * kKiB);
}

TEST_CASE("emptied pages are kept for reuse, up to a quarter of the data and until the room is needed") {
  Memory memory{.limit = 64 * kMiB};
  Heap heap(memory);
  const auto size = [](std::size_t i) { return (256 + 16 * (i % 16)) * kKiB; };
  std::vector<Ref> refs(96);
  for (std::size_t i = 0; i < refs.size(); ++i) refs[i] = heap.allocate(size(i));
  const std::size_t full = memory.stored;
  const auto release = [&](std::size_t count) {
    for (; count > 0; --count, refs.pop_back()) heap.release(refs.back());
  };

  release(16);
  CHECK_EQ(memory.slack.bytes, full - memory.stored);
  while (refs.size() < 96) refs.push_back(heap.allocate(size(refs.size())));
  CHECK_EQ(memory.slack.bytes, 0);

  release(48);
  CHECK_LE(memory.slack.bytes, memory.unbooked_slack() + full / 4);
  REQUIRE_FALSE(memory.fits(memory.spare()));
  CHECK(memory.free_idle_for(memory.spare()));
  CHECK_LE(memory.slack.bytes, memory.unbooked_slack());
}

TEST_CASE("values that shrink in a full store do not leave more emptied pages than the limit allows") {
  Memory memory{.limit = 64 * kMiB};
  Heap heap(memory);
  std::vector<Ref> refs(100);
  for (Ref& ref : refs) ref = heap.allocate(400 * kKiB);
  memory.buffers = memory.spare();
  for (; !refs.empty(); refs.pop_back()) {
    heap.allocate(360 * kKiB);
    heap.release(refs.back());
    REQUIRE(memory.fits(0));
  }
}

TEST_CASE("a key costs at most 16 bytes at every count, and its memory comes back") {
  Fixture fixture;
  const std::string value(30, 'v');  // the size that rounds up most
  const auto name = [](std::size_t i) { return std::to_string(1'000'000'000'000'000 + i); };
  for (std::size_t count = 1; count <= 400000; ++count) {
    fixture.set(name(count), value);
    if (count >= 200000 && count % 10000 == 0) CHECK_LE(fixture.memory.stored, count * (16 + 30 + 16));
  }
  const std::size_t full = fixture.memory.stored;
  for (std::size_t i = 1; i <= 400000; ++i) {
    if (i % 10 != 0) fixture.store.erase(Key(0, name(i)));
  }
  CHECK_LE(fixture.memory.stored, full / 7);
  fixture.store.flush(0);
  while (fixture.store.free_some_flushed()) continue;
  CHECK_EQ(fixture.memory.stored + fixture.memory.slack.bytes, 0);
}

TEST_CASE("a walk meets every stable key once while the index grows and shrinks") {
  Fixture fixture;
  fixture.fill("stable", 3000);
  std::multiset<std::string> met;
  Cursor cursor = 0;
  for (int step = 0; cursor < kEndCursor; ++step) {
    std::vector<Seen> seen;
    cursor = fixture.store.walk(0, cursor, 300, seen);
    for (const Seen& key : seen) {
      if (key.record.key().starts_with("stable")) met.emplace(key.record.key());
    }
    if (step % 12 == 1) fixture.fill("passing", 30000);
    for (int i = 0; step % 12 == 9 && i < 30000; ++i) {
      fixture.store.erase(Key(0, "passing" + std::to_string(i)));
    }
  }
  CHECK_EQ(met.size(), 3000);
  CHECK_EQ(std::set(met.begin(), met.end()).size(), 3000);
}

TEST_CASE("the sweep finds a few due keys among many, and then knows when to wake") {
  Fixture fixture;
  fixture.fill("late", 50000, 9000);
  fixture.fill("soon", 5, 100);
  fixture.store.set_time(100);
  CHECK(fixture.has("soon0"));
  fixture.store.set_time(101);
  while (!fixture.store.sweep().round_ended) continue;
  CHECK_EQ(fixture.store.size(0), 50000);
  CHECK_EQ(fixture.store.counters().expired, 5);
  CHECK_EQ(fixture.store.earliest_deadline(), 9000);
}

TEST_CASE("one round of the sweep takes every due key, however large") {
  Fixture fixture;
  for (int i = 0; i < 40; ++i) fixture.set(std::to_string(i), std::string(200 * kKiB, 'v'), 100);
  fixture.store.set_time(101);
  while (!fixture.store.sweep().round_ended) continue;
  CHECK_EQ(fixture.store.size(), 0);
}

TEST_CASE("a full store refuses new keys, keeps the old, and takes a value that is no larger") {
  Fixture fixture;
  fixture.memory.limit = 4 * kMiB;
  const std::string value(100, 'v');
  std::size_t count = 0;
  while (fixture.set_if_room(std::to_string(count), value)) ++count;
  CHECK_GT(count, 20000);
  CHECK_EQ(fixture.store.size(0), count);
  CHECK(fixture.set_if_room("0", std::string(100, 'w')));
  CHECK_FALSE(fixture.set_if_room("0", std::string(kMiB, 'w')));
}

TEST_CASE("the room kept for a copy of a large value is free as soon as the value is gone") {
  Memory memory{.limit = 64 * kMiB};
  Store store(memory);
  const Key large(0, "large");
  store.set(large, std::string(24 * kMiB, 'v'), kNever);
  SUBCASE("deleted") {
    store.erase(large);
  }
  SUBCASE("flushed") {
    store.flush(0);
  }
  CHECK(store.admit({.growth = 50 * kMiB, .record = kKiB}, Key(0, "small")));
}

TEST_CASE("eviction keeps the hot keys, the key being written, and the limit") {
  Fixture fixture(Store::WhenFull::Evict);
  fixture.memory.limit = 4 * kMiB;
  fixture.fill("hot", 100);
  for (int i = 0; i < 100000; ++i) {
    if (!fixture.set_if_room(std::to_string(i), std::string(100 + i % 200, 'v'))) FAIL("refused");
    if (!fixture.has("hot" + std::to_string(i % 100))) FAIL("lost a hot key");
    if (fixture.memory.stored > fixture.memory.ceiling() + 32 * kKiB) FAIL("over the limit");
  }
  CHECK(fixture.admit("99999", kMiB + kMiB / 4));
  CHECK(fixture.has("99999"));
  const std::size_t before = fixture.store.size(0);
  CHECK_FALSE(fixture.admit("huge", 4 * kMiB));
  CHECK_EQ(fixture.store.size(0), before);
}

TEST_CASE("a lent value keeps its bytes whatever happens to its key") {
  Fixture fixture;
  const std::string original(Loans::kSmallest, 'a');
  const Key key(0, "lent");
  fixture.set("next", std::string(original.size(), 'b'));
  fixture.store.set(key, original, kNever);
  const Loans::Loan loan = fixture.store.loans().lend(fixture.store.find(key).value());
  bool copied = true;
  SUBCASE("overwritten") {
    fixture.store.set(key, std::string(original.size(), 'c'), kNever);
  }
  SUBCASE("patched") {
    fixture.store.patch(key, 5, "c");
  }
  SUBCASE("renamed") {
    fixture.store.rename(key, Key(0, "else"));
  }
  SUBCASE("flushed") {
    fixture.store.flush(0);
  }
  SUBCASE("another database flushed") {
    fixture.store.set(Key(1, "k"), "v", kNever);
    fixture.store.flush(1);
    copied = false;
  }
  SUBCASE("moved") {
    copied = !fixture.store.erase(Key(0, "next"));
  }
  SUBCASE("appended to") {
    fixture.store.patch(key, original.size(), original);
    copied = false;
  }
  while (fixture.store.free_some_flushed()) continue;
  fixture.set("more", std::string(original.size(), 'd'));
  CHECK(std::string_view(loan.bytes(), original.size()) == original);
  CHECK_EQ(fixture.memory.buffers, copied ? original.size() : 0);
}

}  // namespace miftah::test
