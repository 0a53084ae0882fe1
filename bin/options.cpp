#include "bin/options.hpp"

#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdlib>
#include <fstream>

#include "store/descriptor.hpp"
#include "store/key.hpp"

namespace miftah {
namespace {

constexpr std::size_t kSmallestLimit = 16 * kMiB;
constexpr std::size_t kLargestLimit = std::size_t{1} << 50;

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

// For the flags that were not given. CLI11 can do this itself, but from 2.4 on it ignores a bad value.
void read_from_environment(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    std::string name = "MIFTAH_" + option->get_lnames().front();
    std::transform(name.begin(), name.end(), name.begin(),
                   [](char c) { return c == '-' ? '_' : std::toupper(c); });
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

// CLI11 would read 010 as octal, and -1 as a huge number.
CLI::Validator whole_number(std::size_t least, std::size_t most) {
  const auto check = [=](std::string& text) {
    std::size_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || *end != '\0' || number < least || number > most) {
      return "'" + text + "' is not a whole number from " + std::to_string(least) + " to " +
             std::to_string(most);
    }
    text = std::to_string(number);
    return std::string();
  };
  return {check, ""};
}

CLI::Validator memory_size() {
  const auto check = [](std::string& text) {
    double amount = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), amount);
    const std::string unit = CLI::detail::to_lower(CLI::detail::trim_copy(end));
    const std::size_t power = std::string_view("bkmgt").find(unit.empty() ? 'b' : unit.front());
    const bool known =
        power != std::string::npos && (unit.size() <= 1 || unit.substr(1) == "b" || unit.substr(1) == "ib");
    if (error != std::errc() || !known) return "'" + text + "' is not a size such as 256mb or 2G";
    const double bytes = std::ldexp(amount, static_cast<int>(10 * power));
    if (!(bytes >= kSmallestLimit && bytes <= kLargestLimit)) {
      return "'" + text + "' is not from 16mb to 1024tb";
    }
    text = std::to_string(static_cast<std::size_t>(bytes));
    return std::string();
  };
  return {check, ""};
}

CLI::Validator seconds_as_millis() {
  const auto check = [](std::string& text) {
    double seconds = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), seconds);
    if (error != std::errc() || *end != '\0' || !(seconds >= 0 && seconds <= 1e6)) {
      return "'" + text + "' is not a number of seconds from 0 to 1000000";
    }
    text = std::to_string(seconds > 0 ? std::max(std::lround(seconds * 1000), 1L) : 0);
    return std::string();
  };
  return {check, ""};
}

WhenFull read_eviction(const std::string& text) {
  if (CLI::detail::to_lower(text) == "expiring") return WhenFull::EvictExpiring;
  bool evicts = false;
  if (!CLI::detail::lexical_cast(text, evicts)) {
    throw std::runtime_error("--evict or MIFTAH_EVICT: '" + text + "' is not true, false or expiring");
  }
  return evicts ? WhenFull::Evict : WhenFull::Refuse;
}

}  // namespace

std::optional<Options> read_options(int argc, char** argv) {
  Options options;
  std::string password_file;
  std::string evict = "false";
  CLI::App app("An in-memory key/value server for nc and Redis clients.", "miftah");
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app.set_version_flag("--version", "miftah " MIFTAH_VERSION);
  app.add_option("--port", options.port, "TCP port; 0 picks a free one (default 7878)")
      ->transform(whole_number(0, UINT16_MAX))
      ->type_name("N");
  app.add_option("--bind", options.bind, "Address to listen on; repeatable (default 127.0.0.1 and ::1)")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name("ADDR");
  app.add_option("--unixsocket", options.unix_socket, "Also listen on this Unix socket")->type_name("PATH");
  app.add_option("--password-file", password_file, "File that holds the password; or set MIFTAH_PASSWORD")
      ->type_name("PATH");
  app.add_flag("--allow-anonymous", options.allow_anonymous, "Listen beyond loopback without a password");
  app.add_option("--dir", options.directory, "The journal's directory (default miftah-data)")
      ->type_name("PATH");
  app.add_flag("--no-journal", options.no_journal, "Keep everything in memory only");
  app.add_option("--fsync", options.fsync, "When the journal is synced (default everysec)")
      ->transform(CLI::IsMember({"everysec", "always"}, CLI::ignore_case));
  app.add_flag("--repair", options.repair, "Salvage a damaged journal, report what was lost, and exit");
  app.add_option("--maxmemory", options.max_memory, "Limit on resident memory (default 75% of what there is)")
      ->transform(memory_size())
      ->type_name("SIZE");
  app.add_flag(
      "--evict{true}", evict,
      "At the limit, drop cold keys instead of refusing writes; =expiring, only those with a deadline");
  app.add_option("--maxclients", options.max_clients, "Most clients at once (default: as descriptors allow)")
      ->transform(whole_number(1, INT32_MAX))
      ->type_name("N");
  app.add_option("--script-timeout", options.script_timeout,
                 "CPU time after which a script is undone; 0 for never (default 5)")
      ->transform(seconds_as_millis())
      ->type_name("SECONDS");
  app.add_option("--loglevel", options.log_level, "Least severe messages to log (default info)")
      ->transform(CLI::IsMember({"debug", "info", "warning", "warn", "error", "off"}, CLI::ignore_case));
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

  options.when_full = read_eviction(evict);
  if (options.repair && options.no_journal) {
    throw std::runtime_error("--repair cannot be used with --no-journal");
  }
  if (options.no_journal && options.fsync == "always") {
    throw std::runtime_error("--fsync always cannot be used with --no-journal");
  }
  if (const char* password = std::getenv("MIFTAH_PASSWORD")) {
    // It is empty when a script meant to set it and failed to.
    if (*password == '\0') throw std::runtime_error("MIFTAH_PASSWORD is empty; unset it to have no password");
    options.password = password;
  }
  if (!password_file.empty()) options.password = read_password(password_file);
  // An environment variable lists several addresses with spaces or commas between them.
  std::string hosts = CLI::detail::join(options.bind, " ");
  std::replace(hosts.begin(), hosts.end(), ',', ' ');
  std::istringstream words(hosts);
  options.bind.assign(std::istream_iterator<std::string>(words), {});
  return options;
}

}  // namespace miftah
