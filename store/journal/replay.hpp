#pragma once

#include "store/journal/survey.hpp"
#include "store/store.hpp"

namespace miftah {

class Intake;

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
  // An intake is quicker in all but takes long steps, so it is for when no client waits.
  explicit Applier(Store& store, Intake* intake = nullptr)
      : store_(store), intake_(intake), field_(store.memory()), bytes_(store.memory()) {}

  // After NoRoom the same change can be tried again.
  void apply(const Change& change, const Key& key);
  // Drops the collections of which only a part came, and returns their count.
  std::size_t finish();

 private:
  Store& store_;
  Intake* intake_;
  bool is_past_offset_ = false;  // keys have changed since the offset was noted
  // The parts of the next change.
  Buffer field_;
  Buffer bytes_;
};

}  // namespace miftah
