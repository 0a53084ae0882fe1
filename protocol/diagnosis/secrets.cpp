#include "protocol/diagnosis/secrets.hpp"

#include "protocol/settings/table.hpp"
#include "protocol/text.hpp"

namespace miftah {
namespace {

bool is_secret_in_hello(Args args, std::size_t index) {
  if (index == 1) return args[1] != "2" && args[1] != "3";
  const auto follows = [&](std::string_view option, std::size_t by) {
    return is_word(args[index - by], option);
  };
  if (follows("auth", 1) || follows("auth", 2)) return true;
  return !is_word(args[index], "auth") && !is_word(args[index], "setname") && !follows("setname", 1);
}

// Only the names of settings are shown, and the values of those that CONFIG GET would show too.
bool is_secret_in_config_set(Args args, std::size_t index) {
  if (index == 1 || settings::find(args[index]) != nullptr) return false;
  const settings::Setting* row = index % 2 == 1 ? settings::find(args[index - 1]) : nullptr;
  return row == nullptr || row->read == nullptr;
}

bool is_secret(const CommandSpec& spec, Args args, std::size_t index) {
  if (spec.name == "hello") return is_secret_in_hello(args, index);
  if (spec.name.starts_with("config") && is_word(args[index - 1], "requirepass")) return true;
  return spec.name == "config|set" ? is_secret_in_config_set(args, index) : spec.name == "auth";
}

}  // namespace

std::string_view shown_word(const CommandSpec& spec, Args args, std::size_t index) {
  return index > 0 && is_secret(spec, args, index) ? "(redacted)" : args[index];
}

}  // namespace miftah
