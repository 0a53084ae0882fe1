#pragma once

#include <doctest/doctest.h>

#include <deque>
#include <map>
#include <random>
#include <ranges>

#include "store/collections/collection.hpp"
#include "test/support/seed.hpp"

namespace miftah::test {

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

inline Collection open(Store& store, std::string_view name, Type type) {
  return {store, Key(0, name), type, store.find(Key(0, name))};
}

inline void check_equal(const Collection& collection, const Model& model) {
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

}  // namespace miftah::test
