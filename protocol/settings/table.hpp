#pragma once

// The one table behind flags, environment variables, --help, CONFIG GET and CONFIG SET.

#include "protocol/service.hpp"
#include "protocol/settings/values.hpp"

namespace miftah::settings {

// Throws BadValue.
using Write = void (*)(Settings& settings, std::string_view text);

struct Flag {
  std::string_view name;         // without its dashes
  std::string_view placeholder;  // none if it may stand alone, and then it is given "true" or "false"
  std::string_view help;
  Write write = nullptr;
  bool Settings::* toggle = nullptr;  // in place of `write`, for one that is only on or off
  bool repeatable = false;
};

// Any part may be left out: a row need not have a flag, nor a name in CONFIG.
struct Setting {
  std::string_view name;
  std::string_view alias;
  Flag flag;
  std::string (*read)(const Settings& settings) = nullptr;  // none for a secret
  Write write = nullptr;                                    // none if it is fixed while the server runs
  // Sees all the changes of one CONFIG SET together, before any is made. Throws BadValue.
  void (*check)(const Service& service, const Settings& wanted) = nullptr;
  // Passes the value on to a part that does not read Settings. It cannot fail.
  void (*apply)(Service& service) = nullptr;
};

std::span<const Setting> table();
// By its name or alias, in any letter case. Null if there is none.
const Setting* find(std::string_view name);
// What CONFIG GET shows under a name that is known to be readable.
std::string shown(const Settings& settings, std::string_view name);

void put_in_force(Service& service, Settings settings);
void set_log_level(const Settings& settings);

}  // namespace miftah::settings
