#include <fmt/format.h>

#include "test/store/collection_model.hpp"

namespace miftah::test {

TEST_CASE("a collection matches standard containers as it grows, shrinks and is undone") {
  INFO(how_to_repeat());
  Changer changer;
  Memory memory;
  Store store(memory);
  for (const Type type : kTypes) {
    INFO(name_of(type));
    Model model{.type = type};
    Collection collection = open(store, "key", type);
    for (int round = 0; round < 14 || model.size() > 0; ++round) {
      const bool growing = round < 14;
      const std::size_t changes = round < 4 ? 40 : 700;
      const Model before = model;
      store.begin();
      for (std::size_t i = changer.below(changes); i > 0; --i)
        changer.change(collection, model, i % 300 > 99);
      store.undo();
      model = before;
      check_equal(collection, model);

      if (round % 2 == 0) store.begin();
      for (std::size_t i = 0; i < changes && (growing || model.size() > 0); ++i)
        changer.change(collection, model, growing);
      if (round % 2 == 0) store.keep();
      check_equal(collection, model);
    }
    CHECK_FALSE(store.find(Key(0, "key")));
    while (store.free_some_flushed()) continue;
    CHECK(store.record_bytes() == 0);
  }
}

TEST_CASE("a change that runs out of memory at any point leaves the collection as it was") {
  INFO(how_to_repeat());
  Changer changer;
  for (const Type type : kTypes) {
    Memory memory;
    Store store(memory);
    Model model{.type = type};
    Collection collection = open(store, "key", type);
    std::size_t refused = 0;
    for (int i = 0; i < 2500; ++i) {
      memory.limit = memory.used() + changer.below(4 * kKiB) + memory.used() / 127;
      try {
        changer.change(collection, model, true);
      } catch (const NoRoom&) {
        ++refused;
      }
    }
    CHECK(refused > 100);
    check_equal(collection, model);
  }
}

TEST_CASE("ranks count the elements before a bound, also among equal scores") {
  Memory memory;
  Store store(memory);
  Collection scores = open(store, "key", Type::SortedSet);
  const auto member = [](std::size_t number) { return fmt::format("{:05}", number); };
  for (std::size_t i = 0; i < 9000; ++i) {
    const std::size_t number = i * 7 % 9000;
    scores.put({member(number), PackedScore(std::floor(static_cast<double>(number) / 3000) - 1).view()});
  }
  using enum Collection::Side;
  CHECK(scores.rank_of(-0.0, Before) == 3000);
  CHECK(scores.rank_of(0, After) == 6000);
  CHECK(scores.rank_of(0.5, Before) == 6000);
  for (std::size_t rank = 3000; rank < 6000; ++rank) {
    REQUIRE(scores.rank_of(0, member(rank), Before) == rank);
    REQUIRE(scores.rank_of(0, member(rank), After) == rank + 1);
  }
}

TEST_CASE("replacing a large collection again and again frees the old ones as it goes") {
  Memory memory;
  Store store(memory);
  Collection list = open(store, "key", Type::List);
  for (std::size_t i = 0; i < 5000; ++i) list.insert(i, "an element of a list");
  const std::size_t one = store.record_bytes();
  for (int i = 0; i < 50; ++i) store.copy(Key(0, "key"), Key(0, "copy"));
  CHECK(store.record_bytes() < 3 * one);
  CHECK(open(store, "copy", Type::List).at(4999).field == "an element of a list");
}

}  // namespace miftah::test
