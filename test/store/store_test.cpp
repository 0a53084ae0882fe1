#include "store/store.hpp"

#include <doctest/doctest.h>

#include <random>
#include <set>
#include <string>
#include <unordered_map>

namespace miftah::test {
namespace {

struct Fixture {
  void set(const std::string& key, std::string_view value, Millis deadline = kNever) {
    store.set(Key(0, key), value, deadline);
  }
  bool set_if_room(const std::string& key, std::string_view value) {
    try {
      set(key, value);
      return true;
    } catch (const StoreFull&) {
      return false;
    }
  }
  void fill(const std::string& prefix, int count, Millis deadline = kNever) {
    for (int i = 0; i < count; ++i) set(prefix + std::to_string(i), "value", deadline);
  }
  bool has(const std::string& key) { return static_cast<bool>(store.find(Key(0, key))); }

  Memory memory;
  Store store{memory};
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

  // Several steps as one, which are kept unless `spare` bytes prove too few or `keep` is false.
  void attempt(std::size_t key_space, std::size_t steps, std::size_t spare, bool keep) {
    const auto before = model_;
    const std::size_t limit = std::exchange(memory.limit, memory.used() + spare);
    store.begin();
    try {
      for (std::size_t i = 0; i < steps; ++i) below(2000) == 0 ? flush() : step(key_space);
    } catch (const NoRoom&) {
      keep = false;
    }
    memory.limit = 0;  // neither may need any
    keep ? store.keep() : store.undo();
    memory.limit = limit;
    if (!keep) model_ = before;
  }

  void flush() {
    store.flush(0);
    model_.clear();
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
    const std::size_t edge = below(8) == 0 ? kBlobBytes : 4 * kKiB;
    const std::size_t size = below(50) == 0 ? edge - 16 + below(32) : below(below(20) == 0 ? 600 : 24);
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
      CAPTURE(key_space);
      CAPTURE(i);
      twins.step(key_space);
      if (i % 1000 == 0) twins.store.set_time(twins.store.now() + 1);
    }
    twins.check_all();
  }
}

TEST_CASE("an undo restores every key, wherever memory ran out, and leaks nothing") {
  Twins twins;
  std::mt19937 random(1);
  for (const std::size_t key_space : {5, 300, 8000}) {
    for (int round = 0; round < (key_space > 300 ? 60 : 400); ++round) {
      CAPTURE(key_space);
      CAPTURE(round);
      twins.attempt(key_space, random() % (key_space * 2), random() % (kKiB << random() % 15),
                    random() % 3 > 0);
      twins.store.set_time(twins.store.now() + 1);
      twins.check_all();
    }
  }
  twins.store.set(Key(0, "last"), "", kNever);
  twins.flush();
  while (twins.store.free_some_flushed()) continue;
  CHECK_EQ(twins.memory.stored(), 0);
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

TEST_CASE("keys that arrive in the order of their hashes, as a SCAN gives them, are all taken") {
  Fixture fixture;
  std::size_t stored = 0;
  for (std::uint64_t i = 0; stored < 2 * Index::kSegmentSlots; ++i) {
    const std::string_view name(reinterpret_cast<const char*>(&i), sizeof i);
    if (hash_key(name) >> 54 != 0) continue;
    fixture.set(std::string(name), "v");
    ++stored;
  }
  CHECK_EQ(fixture.store.size(), stored);
}

TEST_CASE("equal hashes are refused in the end, within the limit, and break nothing") {
  Memory memory(256 * kMiB);
  Heap heap(memory);
  Index index(memory, heap);
  const Hash hash = hash_key("");
  const auto add_for_ever = [&] {
    for (;;) {
      index.prepare_for(hash);
      const Ref ref = heap.allocate(Record::size_for(0, 0, kNever));
      Record(heap.at(ref)).shape(0, 0, kNever, {});
      index.place(hash, ref, 0);
    }
  };
  CHECK_THROWS_AS(add_for_ever(), KeysCollide);
  std::size_t found = 0;
  index.find(hash, [&](Ref /*ref*/) { return ++found == 0; });
  CHECK_EQ(found, index.size());
  CHECK_GT(found, 2000);
}

TEST_CASE("a key costs at most 16 bytes at every count, and its memory comes back") {
  Fixture fixture;
  const std::string value(30, 'v');  // the size that rounds up most
  const auto name = [](std::size_t i) { return std::to_string(1'000'000'000'000'000 + i); };
  for (std::size_t count = 1; count <= 400000; ++count) {
    fixture.set(name(count), value);
    if (count >= 200000 && count % 10000 == 0) CHECK_LE(fixture.memory.stored(), count * (16 + 30 + 16));
  }
  const std::size_t full = fixture.memory.stored();
  for (std::size_t i = 1; i <= 400000; ++i) {
    if (i % 10 != 0) fixture.store.erase(Key(0, name(i)));
  }
  CHECK_LE(fixture.memory.stored(), full / 7);
  fixture.store.flush(0);
  while (fixture.store.free_some_flushed()) continue;
  CHECK_EQ(fixture.memory.stored() + fixture.memory.idle(), 0);
}

TEST_CASE("a walk meets every stable key once while the index grows and shrinks") {
  Fixture fixture;
  fixture.fill("stable", 3000);
  std::multiset<std::string> met;
  Cursor cursor = 0;
  for (int step = 0; cursor < kEndCursor; ++step) {
    Entries seen;
    cursor = fixture.store.walk(0, cursor, 300, seen);
    for (const Entry& key : seen) {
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
  fixture.store.set_ceiling(3 * kMiB);
  const std::string value(100, 'v');
  std::size_t count = 0;
  while (fixture.set_if_room(std::to_string(count), value)) ++count;
  CHECK_GT(count, 20000);
  CHECK_EQ(fixture.store.size(0), count);
  CHECK(fixture.set_if_room("0", std::string(100, 'w')));
  CHECK_FALSE(fixture.set_if_room("0", std::string(kMiB, 'w')));
}

TEST_CASE("eviction keeps the hot keys, in whichever database they are") {
  Fixture fixture;
  Store& store = fixture.store;
  store.set_when_full(WhenFull::Evict);
  for (int i = 0; i < 500; ++i) store.set(Key(1, std::to_string(i)), "hot", kNever);
  for (int i = 0; i < 200000; ++i) {
    if (store.size() > 10000) store.evict_one();
    fixture.set(std::to_string(i), "cold");
    if (!store.find(Key(1, std::to_string(i % 500)))) FAIL("lost a hot key at step ", i);
  }
  while (store.evict_one()) continue;
  CHECK_EQ(store.size(), 0);
}

TEST_CASE("a shared value keeps its bytes whatever happens to its key, and is then the reader's to pay for") {
  Fixture fixture;
  const std::string original(kBlobBytes, 'a');
  const Key key(0, "shared");
  fixture.store.set(key, original, kNever);
  const Slice shared = fixture.store.find(key).share();
  std::size_t pinned = original.size();
  SUBCASE("overwritten") {
    fixture.store.set(key, std::string(original.size(), 'c'), kNever);
  }
  SUBCASE("patched") {
    fixture.store.patch(key, 5, "c");
  }
  SUBCASE("flushed") {
    fixture.store.flush(0);
  }
  SUBCASE("renamed") {
    fixture.store.rename(key, Key(0, "else"));
    pinned = 0;
  }
  while (fixture.store.free_some_flushed()) continue;
  fixture.set("more", std::string(original.size(), 'd'));
  CHECK((shared.view() == original));
  CHECK_EQ(fixture.memory.buffers() / kKiB, pinned / kKiB);
}

TEST_CASE("a value that fills the blob on offer is stored where it lies") {
  Fixture fixture;
  const Blob received(fixture.memory, kMiB + 30);
  const Store::Offer offer(fixture.store, &received);
  fixture.set("half", {received.bytes() + 30, kMiB / 2});
  CHECK_FALSE(received.is_stored());
  fixture.set("whole", {received.bytes() + 30, kMiB});
  CHECK(static_cast<const void*>(fixture.store.find(Key(0, "whole")).value().data()) ==
        received.bytes() + 30);
}

TEST_CASE("a watcher hears of changes that are kept, and of no others") {
  Fixture fixture;
  const Watches::Id id = Key(0, "k").id();
  fixture.store.watches().add(id);
  for (const bool kept : {false, true}) {
    fixture.store.begin();
    fixture.set("k", "v");
    kept ? fixture.store.keep() : fixture.store.undo();
    CHECK_EQ(fixture.store.watches().changes(id), kept ? 1 : 0);
  }
}

}  // namespace miftah::test
