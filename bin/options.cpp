#include "bin/options.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "protocol/settings/table.hpp"
#include "store/descriptor.hpp"
#include "store/journal/journal.hpp"

namespace miftah {
namespace {

// For the flags that were not given. CLI11 can do this itself, but from 2.4 on it ignores a bad value.
void read_from_environment(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    std::string name = "MIFTAH_" + option->get_lnames().front();
    std::ranges::transform(name, name.begin(), [](char c) { return c == '-' ? '_' : std::toupper(c); });
    const char* value = std::getenv(name.c_str());
    if (value == nullptr || *value == '\0' || option->count() > 0) continue;
    if (name == "MIFTAH_HELP" || name == "MIFTAH_VERSION") continue;
    // Kubernetes sets this in every pod once there is a service named miftah.
    if (name == "MIFTAH_PORT" && std::string_view(value).starts_with("tcp://")) continue;
    try {
      option->add_result(value)->run_callback();
    } catch (const CLI::ParseError& error) {
      throw std::runtime_error(error.what() + (" (" + name + " is set)"));
    }
  }
}

void add_flag(CLI::App& app, const settings::Flag& flag, Settings& options) {
  const std::string name = "--" + std::string(flag.name);
  const std::string help(flag.help);
  if (flag.toggle != nullptr) {
    app.add_flag(name, options.*flag.toggle, help);
    return;
  }
  const auto write = [name, &flag, &options](const CLI::results_t& texts) {
    for (std::string text : texts) {
      bool on = false;
      if (flag.placeholder.empty() && CLI::detail::lexical_cast(text, on)) text = on ? "true" : "false";
      try {
        flag.write(options, text);
      } catch (const settings::BadValue& error) {
        throw CLI::ValidationError(name, error.what());
      }
    }
    return true;
  };
  CLI::Option* option = app.add_option(name, write, help)->type_name(std::string(flag.placeholder));
  if (flag.placeholder.empty()) option->expected(0);
  if (flag.repeatable) option->take_all()->allow_extra_args();
}

}  // namespace

// Editors add a newline, and some a byte-order mark. Blanks around a password could not be typed into nc.
std::string read_password(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  require(file.is_open() && !file.bad(), "cannot read the password file " + path);
  if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
  if (CLI::detail::trim(line).empty()) throw std::runtime_error("the password file " + path + " is empty");
  return line;
}

std::optional<Settings> read_options(int argc, char** argv) {
  Settings options;
  CLI::App app("An in-memory key/value server for nc and Redis clients.", "miftah");
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app.set_version_flag("--version", "miftah " MIFTAH_VERSION);
  for (const settings::Setting& row : settings::table()) {
    if (!row.flag.name.empty()) add_flag(app, row.flag, options);
  }
  app.footer(
      "Each flag is also an environment variable, such as MIFTAH_NO_JOURNAL=true. The command line wins.");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ExtrasError&) {
    // Only the flag is quoted: what follows it could be a password.
    const std::string flag = app.remaining().front();
    const std::string what = flag.starts_with('-') ? "unknown flag " : "unexpected word ";
    throw std::runtime_error(what + flag.substr(0, flag.find('=')) + "; --help lists the flags");
  }
  read_from_environment(app);

  if (options.repair && options.no_journal) {
    throw std::runtime_error("--repair cannot be used with --no-journal");
  }
  if (options.no_journal && options.fsync == Fsync::Always) {
    throw std::runtime_error("--fsync always cannot be used with --no-journal");
  }
  if (options.tls_cert_file.empty() != options.tls_key_file.empty()) {
    throw std::runtime_error("--tls-cert-file and --tls-key-file must be given together");
  }
  if (!options.tls_ca_cert_file.empty() && options.tls_cert_file.empty()) {
    throw std::runtime_error("--tls-ca-cert-file needs --tls-cert-file and --tls-key-file");
  }
  if (const char* password = std::getenv("MIFTAH_PASSWORD")) {
    // It is empty when a script meant to set it and failed to.
    if (*password == '\0') throw std::runtime_error("MIFTAH_PASSWORD is empty; unset it to have no password");
    options.password = password;
  }
  if (!options.password_file.empty()) options.password = read_password(options.password_file);
  return options;
}

}  // namespace miftah
