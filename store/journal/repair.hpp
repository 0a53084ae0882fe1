#pragma once

#include <string>

#include "store/journal/survey.hpp"
#include "store/store.hpp"

namespace miftah {

// Replaces a corrupt journal with all its sound frames, keeps the originals, and returns a report.
// The store must be empty.
std::string repair(Directory directory, Store& store, const Progress& progress);

}  // namespace miftah
