#pragma once

#include "store/collections/intake.hpp"
#include "store/journal/survey.hpp"

namespace miftah {

using ChangeHandler = std::function<void(const Change& change, const Key& key)>;

// False if one is malformed.
bool for_each_change(std::string_view payload, Store& store, const ChangeHandler& handle);

// Reads the changes of a surveyed run in order. Throws if one is malformed despite its checksum.
void replay(const Directory& directory, const Survey& survey, Survey::Run run, Store& store,
            const Progress& progress, const ChangeHandler& handle);

inline Key renamed_key(const Change& rename) {
  return {static_cast<Db>(rename.number % kDatabases), rename.field};
}

// Makes changes again. The store's clock should stand at 0, so that no key expires halfway.
class Applier {
 public:
  // Gathering more elements is quicker in all, but makes one step longer.
  explicit Applier(Store& store, std::size_t most_gathered = SIZE_MAX)
      : store_(store), intake_(store, most_gathered), field_(store.memory()), bytes_(store.memory()) {}

  // After NoRoom the same change can be tried again.
  void apply(const Change& change, const Key& key);
  // Drops the collections of which only a part came, and returns their count.
  std::size_t finish();

 private:
  Store& store_;
  Intake intake_;
  bool is_past_offset_ = false;  // keys have changed since the offset was noted
  // The parts of the next change.
  Buffer field_;
  Buffer bytes_;
};

}  // namespace miftah
