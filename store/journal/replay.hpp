#pragma once

#include "store/journal/survey.hpp"
#include "store/store.hpp"

namespace miftah {

using ChangeHandler = std::function<void(const Change& change, const Key& key)>;

// Reads the changes of a surveyed run in order. Throws if one is malformed despite its checksum.
void replay(const Directory& directory, const Survey& survey, Survey::Run run, Store& store,
            const Progress& progress, const ChangeHandler& handle);

// Makes a change again. The store's clock should stand at 0, so that no key expires halfway.
void apply(const Change& change, const Key& key, Store& store);

}  // namespace miftah
