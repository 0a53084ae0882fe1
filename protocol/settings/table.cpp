#include "protocol/settings/table.hpp"

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "protocol/diagnosis/diagnosis.hpp"
#include "protocol/settings/memory_limit.hpp"
#include "protocol/text.hpp"
#include "store/journal/journal.hpp"

namespace miftah::settings {
namespace {

using Text = std::string_view;

constexpr std::size_t kLongestPassword = 4 * kKiB;
constexpr std::int64_t kLongestScriptMillis = 1'000'000'000;

// These three are in the order of their enums.
constexpr auto kFsyncNames = std::to_array<Text>({"everysec", "always"});
constexpr auto kPolicyNames = std::to_array<Text>({"noeviction", "allkeys-lru", "volatile-lru"});

constexpr auto kInlineNames = std::to_array<Text>({"line", "redis"});
constexpr auto kWaitNames = std::to_array<Text>({"auto", "always", "never"});
constexpr auto kLogLevels =
    std::to_array<Text>({"debug", "info", "warning", "warn", "error", "off", "verbose", "notice", "nothing"});

std::optional<std::size_t> index_of(Text text, std::span<const Text> names) {
  const auto found = std::ranges::find_if(names, [&](Text name) { return is_word(text, name); });
  return found == names.end() ? std::nullopt : std::optional<std::size_t>(found - names.begin());
}

std::size_t choice(Text text, std::span<const Text> names) {
  if (const auto index = index_of(text, names)) return *index;
  throw BadValue(fmt::format("{} not in {{{}}}", text, fmt::join(names, ",")));
}

std::size_t redis_choice(Text text, std::span<const Text> names) {
  if (const auto index = index_of(text, names)) return *index;
  throw BadValue(fmt::format("argument(s) must be one of the following: {}", fmt::join(names, ", ")));
}

// An environment variable lists several addresses with spaces or commas between them.
void add_addresses(Settings& settings, Text text) {
  while (!text.empty()) {
    const Text host = text.substr(0, text.find_first_of(", \t\r\n"));
    if (!host.empty()) settings.bind.emplace_back(host);
    text.remove_prefix(std::min(text.size(), host.size() + 1));
  }
}

void write_password(Settings& settings, Text text) {
  if (text.size() > kLongestPassword) throw BadValue("a password is at most 4096 bytes");
  if (text.empty() && settings.needs_password) {
    throw BadValue("a server that listens beyond loopback needs a password, or --allow-anonymous");
  }
  settings.password = text;
}

void write_fsync(Settings& settings, Text text) {
  if (is_word(text, "no"))
    throw BadValue("the journal is synced at least once a second; use everysec or always");
  settings.fsync = static_cast<Fsync>(redis_choice(text, kFsyncNames));
  if (settings.no_journal && settings.fsync == Fsync::Always)
    throw BadValue("the server runs with --no-journal");
}

void write_max_memory(Settings& settings, Text text) {
  const std::size_t bytes = redis_memory_size(text);
  settings.max_memory = bytes > 0 ? bytes : settings.default_max_memory;
}

void write_eviction_flag(Settings& settings, Text text) {
  const auto index = index_of(text, std::to_array<Text>({"false", "true", "expiring"}));
  if (!index) {
    throw std::runtime_error(
        fmt::format("--evict or MIFTAH_EVICT: '{}' is not true, false or expiring", text));
  }
  settings.when_full = static_cast<WhenFull>(*index);
}

void write_max_clients(Settings& settings, Text text) {
  settings.max_clients = redis_integer(text, 1, UINT32_MAX);
  if (settings.max_clients <= settings.clients_allowed) return;
  throw BadValue(
      fmt::format("The operating system is not able to handle the specified number of clients, try with {}",
                  settings.clients_allowed));
}

void write_slow_threshold(Settings& settings, Text text) {
  settings.slow_threshold = std::chrono::microseconds(redis_integer(text, -1, INT64_MAX));
}

void write_slow_log_length(Settings& settings, Text text) {
  settings.slow_log_length = redis_integer(text, 0, INT64_MAX);
}

void write_events(Settings& settings, Text text) {
  settings.keyspace_events = event_classes(text);
}

Endpoint endpoint(Text text) {
  if (const std::optional<Endpoint> parsed = Endpoint::parse(text)) return *parsed;
  throw BadValue(fmt::format("'{}' is not HOST:PORT", text));
}

// In the order of --help.
// clang-format off
constexpr auto kTable = std::to_array<Setting>({
  {.name = "port",
   .flag = {"port", "N", "TCP port; 0 picks a free one (default 7878)",
            [](Settings& s, Text text) {
              s.port = static_cast<std::uint16_t>(whole_number(text, 0, UINT16_MAX));
            }},
   .read = [](const Settings& s) { return std::to_string(s.port); }},

  {.name = "bind",
   .flag = {"bind", "ADDR", "Address to listen on; repeatable (default 127.0.0.1 and ::1)", add_addresses,
            nullptr, true},
   .read = [](const Settings& s) {
     return s.bind.empty() ? "127.0.0.1 -::1" : fmt::format("{}", fmt::join(s.bind, " "));
   }},

  {.name = "unixsocket",
   .flag = {"unixsocket", "PATH", "Also listen on this Unix socket",
            [](Settings& s, Text text) { s.unix_socket = text; }},
   .read = [](const Settings& s) { return s.unix_socket; }},

  {.name = "requirepass",
   .flag = {"password-file", "PATH", "File that holds the password; or set MIFTAH_PASSWORD",
            [](Settings& s, Text text) { s.password_file = text; }},
   .write = write_password},

  {.flag = {"allow-anonymous", "", "Listen beyond loopback without a password", nullptr,
            &Settings::allow_anonymous}},

  {.name = "tls-cert-file",
   .flag = {"tls-cert-file", "PATH", "Certificate chain in PEM; the TCP port then speaks only TLS",
            [](Settings& s, Text text) { s.tls_cert_file = text; }},
   .read = [](const Settings& s) { return s.tls_cert_file; }},

  {.name = "tls-key-file",
   .flag = {"tls-key-file", "PATH", "The certificate's private key",
            [](Settings& s, Text text) { s.tls_key_file = text; }},
   .read = [](const Settings& s) { return s.tls_key_file; }},

  {.name = "tls-ca-cert-file",
   .flag = {"tls-ca-cert-file", "PATH", "Clients must show a certificate from this CA",
            [](Settings& s, Text text) { s.tls_ca_cert_file = text; }},
   .read = [](const Settings& s) { return s.tls_ca_cert_file; }},

  {.name = "dir",
   .flag = {"dir", "PATH", "The journal's directory (default miftah-data)",
            [](Settings& s, Text text) { s.directory = text; }},
   .read = [](const Settings& s) { return s.no_journal ? "" : s.directory; }},

  {.name = "appendonly",
   .flag = {"no-journal", "", "Keep everything in memory only", nullptr, &Settings::no_journal},
   .read = [](const Settings& s) { return std::string(s.no_journal ? "no" : "yes"); }},

  {.name = "appendfsync",
   .flag = {"fsync", "everysec|always", "When the journal is synced (default everysec)",
            [](Settings& s, Text text) { s.fsync = static_cast<Fsync>(choice(text, kFsyncNames)); }},
   .read = [](const Settings& s) { return std::string(kFsyncNames[static_cast<int>(s.fsync)]); },
   .write = write_fsync,
   .apply = [](Service& service) {
     if (service.journal != nullptr) service.journal->set_fsync(service.settings.fsync);
   }},

  {.flag = {"repair", "", "Salvage a damaged journal, report what was lost, and exit", nullptr,
            &Settings::repair}},

  {.name = "maxmemory",
   .flag = {"maxmemory", "SIZE", "Limit on resident memory (default 75% of what there is)",
            [](Settings& s, Text text) { s.max_memory = memory_size(text); }},
   .read = [](const Settings& s) { return std::to_string(s.max_memory); },
   .write = write_max_memory,
   .check = check_memory_limit,
   .apply = move_memory_limit},

  {.name = "maxmemory-policy",
   .flag = {"evict", "",
            "At the limit, drop cold keys instead of refusing writes; =expiring, only those with a deadline",
            write_eviction_flag},
   .read = [](const Settings& s) { return std::string(kPolicyNames[static_cast<int>(s.when_full)]); },
   .write = [](Settings& s, Text text) {
     s.when_full = static_cast<WhenFull>(redis_choice(text, kPolicyNames));
   },
   .apply = [](Service& service) { service.store.set_when_full(service.settings.when_full); }},

  {.name = "maxclients",
   .flag = {"maxclients", "N", "Most clients at once (default: as descriptors allow)",
            [](Settings& s, Text text) { s.max_clients = whole_number(text, 1, INT32_MAX); }},
   .read = [](const Settings& s) { return std::to_string(s.max_clients); },
   .write = write_max_clients},

  {.name = "timeout",
   .flag = {"timeout", "SECONDS", "Close clients that are idle for this long; 0 for never (default)",
            [](Settings& s, Text text) {
              s.idle_timeout = std::chrono::seconds(whole_number(text, 0, INT32_MAX));
            }},
   .read = [](const Settings& s) { return std::to_string(s.idle_timeout.count()); },
   .write = [](Settings& s, Text text) {
     s.idle_timeout = std::chrono::seconds(redis_integer(text, 0, INT32_MAX));
   }},

  {.flag = {"inline", "line|redis", "What a connection that opens with plain text speaks (default line)",
            [](Settings& s, Text text) { s.inline_redis = choice(text, kInlineNames) == 1; }}},

  {.name = "busy-reply-threshold",
   .alias = "lua-time-limit",
   .flag = {"script-timeout", "SECONDS", "CPU time after which a script is undone; 0 for never (default 5)",
            [](Settings& s, Text text) { s.script_timeout = seconds(text); }},
   .read = [](const Settings& s) { return std::to_string(s.script_timeout.count()); },
   .write = [](Settings& s, Text text) {
     s.script_timeout = std::chrono::milliseconds(redis_integer(text, 0, kLongestScriptMillis));
   }},

  {.name = "notify-keyspace-events",
   .flag = {"notify-keyspace-events", "LETTERS", "Keyspace events to publish, such as Ex (default none)",
            write_events},
   .read = [](const Settings& s) { return event_letters(s.keyspace_events); },
   .write = write_events,
   .apply = [](Service& service) {
     if (service.settings.keyspace_events != 0) service.messaging();  // which listens to the store
   }},

  {.name = "slowlog-log-slower-than",
   .flag = {"slowlog-log-slower-than", "MICROSECONDS",
            "Least time of a command in SLOWLOG; -1 for none (default 10000)", write_slow_threshold},
   .read = [](const Settings& s) { return std::to_string(s.slow_threshold.count()); },
   .write = write_slow_threshold},

  {.name = "slowlog-max-len",
   .flag = {"slowlog-max-len", "N", "Most entries in SLOWLOG (default 128)", write_slow_log_length},
   .read = [](const Settings& s) { return std::to_string(s.slow_log_length); },
   .write = write_slow_log_length,
   .apply = [](Service& service) { service.diagnosis->slow_log.trim(service.settings.slow_log_length); }},

  {.flag = {"replicaof", "HOST:PORT", "Follow that primary, with this server's own password and TLS settings",
            [](Settings& s, Text text) { s.replica_of = endpoint(text); }}},

  {.name = "wait-for-replica",
   .flag = {"wait-for-replica", "auto|always|never", "Whether replies wait for the replicas (default auto)",
            [](Settings& s, Text text) {
              s.wait_for_replica = static_cast<WaitForReplica>(choice(text, kWaitNames));
            }},
   .read = [](const Settings& s) { return std::string(kWaitNames[std::to_underlying(s.wait_for_replica)]); },
   .write = [](Settings& s, Text text) {
     s.wait_for_replica = static_cast<WaitForReplica>(redis_choice(text, kWaitNames));
   },
   .apply = [](Service& service) {
     if (service.settings.wait_for_replica == WaitForReplica::Always) service.replication();
   }},

  {.name = "replica-priority",
   .alias = "slave-priority",
   .flag = {"replica-priority", "N", "Sentinel promotes the lowest first, and never 0 (default 100)",
            [](Settings& s, Text text) { s.replica_priority = redis_integer(text, 0, INT32_MAX); }},
   .read = [](const Settings& s) { return std::to_string(s.replica_priority); },
   .write = [](Settings& s, Text text) { s.replica_priority = redis_integer(text, 0, INT32_MAX); }},

  {.flag = {"cluster-map", "PATH", "Serve as part of the cluster that this file describes",
            [](Settings& s, Text text) { s.cluster_map = text; }}},

  {.flag = {"announce", "HOST:PORT", "The address that Sentinel and cluster clients are given",
            [](Settings& s, Text text) { s.announce = endpoint(text); }}},

  {.flag = {"no-polling", "", "Always sleep between requests, and never poll briefly for the next", nullptr,
            &Settings::no_polling}},

  {.name = "loglevel",
   .flag = {"loglevel", "LEVEL", "Least severe messages to log: debug, info (default), warning, error or off",
            [](Settings& s, Text text) { s.log_level = kLogLevels[choice(text, kLogLevels)]; }},
   .read = [](const Settings& s) { return std::string(s.log_level); },
   .write = [](Settings& s, Text text) { s.log_level = kLogLevels[redis_choice(text, kLogLevels)]; },
   .apply = [](Service& service) { set_log_level(service.settings); }},

  // Facts that clients ask for.
  {.name = "databases",          .read = [](const Settings&) { return std::to_string(kDatabases); }},
  {.name = "proto-max-bulk-len", .read = [](const Settings&) { return std::to_string(kMaxValueBytes); }},
  {.name = "save",               .read = [](const Settings&) { return std::string(); }},
  {.name = "tcp-keepalive",      .read = [](const Settings&) { return std::to_string(kKeepaliveSeconds); }},
});
// clang-format on

}  // namespace

std::span<const Setting> table() {
  return kTable;
}

const Setting* find(std::string_view name) {
  const auto* found = std::ranges::find_if(
      kTable, [&](const Setting& row) { return is_word(name, row.name) || is_word(name, row.alias); });
  return name.empty() || found == kTable.end() ? nullptr : found;
}

std::string shown(const Settings& settings, std::string_view name) {
  return find(name)->read(settings);
}

void put_in_force(Service& service, Settings settings) {
  const Memory::Overdraft overdraft(service.store.memory(), true);
  service.settings = std::move(settings);
  for (const Setting& row : kTable) {
    if (row.apply != nullptr) row.apply(service);
  }
}

void set_log_level(const Settings& settings) {
  // spdlog reads the names that it does not know as "off", which suits "nothing".
  const bool is_info = settings.log_level == "notice" || settings.log_level == "verbose";
  spdlog::set_level(is_info ? spdlog::level::info : spdlog::level::from_str(std::string(settings.log_level)));
}

}  // namespace miftah::settings
