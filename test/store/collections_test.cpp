#include <doctest/doctest.h>
#include <fmt/format.h>

#include <deque>
#include <map>
#include <random>
#include <set>

#include "store/journal/compactor.hpp"
#include "store/journal/recovery.hpp"
#include "test/support/seed.hpp"
#include "test/support/temp_dir.hpp"

namespace miftah::test {
namespace {

constexpr std::array kTypes{Type::Hash, Type::Set, Type::SortedSet, Type::List, Type::Stream};
using Pairs = std::vector<std::pair<std::string, std::string>>;

// A collection in standard containers.
struct Model {
  Pairs in_order() const {
    Pairs all(fields.begin(), fields.end());
    for (const std::string& text : list) all.emplace_back(text, "");
    if (type == Type::SortedSet) {
      std::ranges::stable_sort(all, {},
                               [](const auto& pair) { return Element{pair.first, pair.second}.score(); });
    }
    return all;
  }
  std::size_t size() const { return fields.size() + list.size(); }

  Type type;
  std::map<std::string, std::string> fields;
  std::deque<std::string> list;
};

Collection open(Store& store, std::string_view name, Type type) {
  return {store, Key(0, name), type, store.find(Key(0, name))};
}

void check_equal(const Collection& collection, const Model& model) {
  Pairs all;
  collection.for_each([&](Element element) { all.emplace_back(element.field, element.value); });
  Pairs backwards;
  collection.for_each_backwards(all.size() - 1, all.size(), [&](Element element) {
    backwards.emplace_back(element.field, element.value);
  });
  REQUIRE(std::ranges::equal(std::views::reverse(all), backwards));
  if (model.type == Type::Hash || model.type == Type::Set) std::ranges::sort(all);
  REQUIRE(collection.size() == model.size());
  REQUIRE((all == model.in_order()));
}

// Makes the same random changes to a collection and to its model.
class Changer {
 public:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  void change(Collection& collection, Model& model, bool growing) {
    const bool adds = model.size() == 0 || below(10) < (growing ? 9 : 2);
    if (model.type == Type::List) return change_list(collection, model.list, adds);
    if (adds) {
      const std::string field = text(below(20'000));
      std::string value = model.type == Type::Set ? "" : text(below(1000));
      if (model.type == Type::SortedSet) value = PackedScore(static_cast<double>(below(12)) / 2 - 3).view();
      const bool is_new = collection.put({field, value});
      REQUIRE(model.fields.insert_or_assign(field, value).second == is_new);
    } else if (below(8) > 0) {
      const std::string field(collection.at(below(model.size())).field);
      REQUIRE(collection.find(field).value().value == model.fields.at(field));
      REQUIRE(collection.remove(field));
      REQUIRE_FALSE(collection.find(field));
      model.fields.erase(field);
    } else {
      const auto [rank, count] = range(model.size(), growing);
      collection.for_each(rank, count,
                          [&](Element element) { model.fields.erase(std::string(element.field)); });
      collection.erase(rank, count);
    }
  }

 private:
  // Mostly short, now and then larger than a leaf, a blob's least or a journal's change.
  static std::string text(std::size_t number) {
    const std::size_t padding = number % 997 == 1 ? 140'000 : number % 89 * (number % 53 == 1 ? 70 : 1) / 2;
    return std::to_string(number) + std::string(padding, 'x');
  }

  std::pair<std::size_t, std::size_t> range(std::size_t size, bool growing) {
    const std::size_t rank = below(size);
    return {rank, std::min(size - rank, below(growing ? 4 : 100))};
  }

  void change_list(Collection& collection, std::deque<std::string>& list, bool adds) {
    const std::string added = text(below(20'000));
    if (adds) {
      const std::size_t rank = std::array{std::size_t{0}, list.size(), below(list.size() + 1)}[below(3)];
      collection.insert(rank, added);
      list.insert(list.begin() + static_cast<std::ptrdiff_t>(rank), added);
    } else if (below(4) == 0) {
      const std::size_t rank = below(list.size());
      collection.replace(rank, added);
      list[rank] = added;
    } else {
      const auto [rank, count] = range(list.size(), adds || below(8) > 0);
      collection.erase(rank, count);
      list.erase(list.begin() + static_cast<std::ptrdiff_t>(rank),
                 list.begin() + static_cast<std::ptrdiff_t>(rank + count));
    }
  }

  std::mt19937_64 random_{seed()};
};

struct Journalled {
  explicit Journalled(const std::filesystem::path& path) : directory(path) {}

  Memory memory;
  Store store{memory};
  Directory directory;
  std::unique_ptr<Journal> journal = recover(directory, store, {.now = 1});
};

}  // namespace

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

TEST_CASE("collections that change and are renamed during a compaction open whole, wherever it stops") {
  INFO(how_to_repeat());
  Changer changer;
  const TempDir dir;
  std::map<std::string, Model> models;
  for (const Type type : kTypes) models[std::string(name_of(type))].type = type;
  const auto change_all = [&](Store& store, int times) {
    for (auto& [name, model] : models) {
      Collection collection = open(store, name, model.type);
      for (int i = 0; i < times; ++i) changer.change(collection, model, times > 100 || i % 8 > 0);
    }
  };

  for (const std::size_t steps :
       {std::size_t{0}, std::size_t{3}, SIZE_MAX, std::size_t{9}, SIZE_MAX, std::size_t{0}}) {
    Journalled opened(dir.path());
    for (const auto& [name, model] : models) check_equal(open(opened.store, name, model.type), model);
    REQUIRE(opened.store.size() <= models.size());
    change_all(opened.store, 500);
    opened.journal->commit();

    Compactor compactor(opened.store, *opened.journal);
    compactor.begin();
    for (std::size_t step = 0; step < steps && compactor.completed() == 0; ++step) {
      change_all(opened.store, 8);
      auto renamed = models.extract(
          std::next(models.begin(), static_cast<std::ptrdiff_t>(changer.below(models.size()))));
      const std::string name = renamed.key() + "'";
      if (step % 4 == 1) opened.store.copy(Key(0, renamed.key()), Key(0, name));
      step % 4 == 1 ? void(opened.store.erase(Key(0, renamed.key())))
                    : opened.store.rename(Key(0, renamed.key()), Key(0, name));
      renamed.key() = name;
      models.insert(std::move(renamed));
      compactor.step();
      opened.journal->commit();
    }
    opened.journal->settle();
    while (opened.journal->has_obsolete_file()) opened.journal->remove_obsolete_file();
  }
}

}  // namespace miftah::test
