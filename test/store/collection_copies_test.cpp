#include "store/collections/intake.hpp"
#include "store/journal/compactor.hpp"
#include "store/journal/recovery.hpp"
#include "store/journal/replay.hpp"
#include "test/store/collection_model.hpp"
#include "test/support/temp_dir.hpp"

namespace miftah::test {
namespace {

using Kind = Change::Kind;

struct Journalled {
  explicit Journalled(const std::filesystem::path& path) : directory(path) {}

  Memory memory;
  Store store{memory};
  Directory directory;
  std::unique_ptr<Journal> journal = recover(directory, store, {.now = 1});
};

// Plays another server, whose hashes put the fields in an order of their own.
class Sender {
 public:
  static constexpr std::size_t kFields = 20'000;

  // With a step, the limit is raised by that much each time that it is reached.
  Sender(Store& store, Type type, std::size_t step)
      : model{.type = type}, store_(store), intake_(store), applier_(store, &intake_), step_(step) {
    for (std::size_t i = 0; i < kFields; ++i) model.fields[field_of(i)] = any_value();
  }

  void send_copy() {
    send({.kind = Kind::Open});
    for (std::size_t first = 0; first < kFields; first += kPerFragment) {
      send_fragment(first);
      if (random_.below(50) == 0) send_fragment(random_.below(kFields));  // as after leaves have merged
      while (random_.below(2) == 0) send_edit();
      if (random_.below(300) > 0) continue;
      const std::string old_name = std::exchange(name, name + "'");
      send({.kind = Kind::Rename, .field = old_name});
    }
    send({.kind = Kind::Close});
  }

  Model model;
  std::string name = "key";

 private:
  static constexpr std::size_t kPerFragment = 20;

  // Many begin alike, which matters among equal scores.
  static std::string field_of(std::size_t number) {
    return std::string(number % 4 * 45, 'p') + std::to_string(number);
  }

  std::string any_value() {
    if (model.type == Type::SortedSet)
      return std::string(
          PackedScore(static_cast<double>(random_.below(random_.below(2) == 0 ? 3 : 3000)) / 4).view());
    const std::size_t size = random_.below(2000) == 0 ? 70'000 : random_.below(30);
    std::string value(model.type == Type::Set ? 0 : size, static_cast<char>(random_.below(256)));
    return value;
  }

  void send_fragment(std::size_t first) {
    std::string run;
    for (std::size_t i = first; i < first + kPerFragment; ++i) {
      const auto found = model.fields.find(field_of(i));
      if (found == model.fields.end()) continue;
      const Element element{found->first, found->second};
      const std::size_t end = run.size();
      run.resize(end + packed_size(element, has_values(model.type)));
      pack(&run[end], element, has_values(model.type));
    }
    send({.kind = Kind::Fragment, .bytes = run});
  }

  void send_edit() {
    const std::string field = field_of(random_.below(kFields + 1000));
    if (random_.below(2) == 0)
      return send({.kind = Kind::Put, .bytes = model.fields[field] = any_value(), .field = field});
    model.fields.erase(field);
    send({.kind = Kind::Remove, .field = field});
  }

  void send(Change change) {
    change.type = model.type;
    change.key = name;
    for (;;) {
      try {
        return applier_.apply(change, Key(0, name));
      } catch (const NoRoom&) {
        store_.memory().limit += step_;
      }
    }
  }

  Store& store_;
  Intake intake_;
  Applier applier_;
  std::size_t step_;
  Changer random_;
};

}  // namespace

TEST_CASE("a copy in any order, among changes and with any room, gives the collection") {
  INFO(how_to_repeat());
  Changer changer;
  for (const Type type : {Type::Hash, Type::Set, Type::SortedSet}) {
    for (const std::size_t step : {4 * kKiB, 700 * kKiB, 64 * kMiB}) {
      INFO(name_of(type), " in steps of ", step);
      Memory memory(step);
      Store store(memory);
      Sender sender(store, type, step);
      sender.send_copy();
      memory.limit = 256 * kMiB;
      Collection collection = open(store, sender.name, type);
      check_equal(collection, sender.model);
      REQUIRE(std::ranges::all_of(sender.model.fields, [&](const auto& pair) {
        return collection.find(pair.first).transform([](Element found) { return found.value; }) ==
               pair.second;
      }));
      for (int i = 0; i < 500; ++i) changer.change(collection, sender.model, i % 2 == 0);
      check_equal(collection, sender.model);
    }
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
