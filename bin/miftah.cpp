#include <malloc.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "bin/options.hpp"
#include "bin/tasks.hpp"
#include "protocol/cluster/cluster.hpp"
#include "protocol/replication/replication.hpp"
#include "protocol/settings/memory_limit.hpp"
#include "protocol/settings/table.hpp"
#include "protocol/text.hpp"
#include "reactor/loop.hpp"
#include "reactor/reports/systemd.hpp"
#include "reactor/tasks/journal_tasks.hpp"
#include "reactor/tls/context.hpp"
#include "store/journal/recovery.hpp"
#include "store/journal/repair.hpp"
#include "store/memory/machine.hpp"

namespace miftah {
namespace {

struct Interrupted : std::exception {};

// What the program takes of the limit before it stores anything.
std::size_t program_bytes() {
  // Code that is not paged in yet, the journal's buffer, the stack, and small lists.
  constexpr std::size_t kStillToCome = 2 * kMiB;
  return std::min(resident_bytes(), 5 * kMiB) + kStillToCome;
}

// Returns how many sockets may be open: clients, and those that are being refused or closed.
std::size_t plan_descriptors(Settings& options) {
  constexpr std::size_t kReserve = 32;  // three quarters for our own files, the rest to refuse clients
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  require(::setrlimit(RLIMIT_NOFILE, &limit) == 0, "cannot raise the descriptor limit");
  const std::size_t allowed = limit.rlim_max - std::min<std::size_t>(limit.rlim_max, kReserve);
  if (std::max<std::size_t>(options.max_clients, 1) > allowed) {
    throw std::runtime_error(fmt::format("--maxclients can be at most {} under a hard descriptor limit of {}",
                                         allowed, limit.rlim_max));
  }
  options.clients_allowed = allowed;
  if (options.max_clients == 0) options.max_clients = allowed;
  return allowed + kReserve / 4;
}

std::vector<Listener> listen(Settings& options) {
  const std::vector<std::string> loopback{"127.0.0.1", "::1"};
  std::vector<Address> addresses;
  for (const std::string& host : options.bind.empty() ? loopback : options.bind) {
    for (const Address& address : Address::resolve(host)) {
      options.needs_password |=
          !address.is_loopback() && !options.allow_anonymous && options.tls_ca_cert_file.empty();
      if (options.needs_password && options.password.empty()) {
        throw std::runtime_error(fmt::format(
            "listening on {} needs a password (--password-file or MIFTAH_PASSWORD), or --allow-anonymous",
            host));
      }
      addresses.push_back(address);
    }
  }
  const bool ipv6_optional = options.bind.empty() || options.bind == std::vector<std::string>{"localhost"};
  std::vector<Listener> listeners = listen_on(addresses, options.port, ipv6_optional);
  options.port = listeners.front().address().port();
  if (!options.unix_socket.empty()) listeners.emplace_back(Address::of_path(options.unix_socket));
  return listeners;
}

// Logs how a long replay is getting on, and lets a signal end it.
Progress watch_progress(const Signals& signals) {
  return [&signals, last_line = Clock::now()](std::string_view doing, std::size_t done,
                                              std::size_t total) mutable {
    if (signals.take_stop_request()) throw Interrupted();
    if (Clock::now() - last_line < std::chrono::seconds(1)) return;
    last_line = Clock::now();
    spdlog::info("{} the journal: {} of {} MiB", doing, done / kMiB, total / kMiB);
    tell_systemd("EXTEND_TIMEOUT_USEC=90000000");
  };
}

std::unique_ptr<tls::Context> set_up_tls(const Settings& options, Memory& memory) {
  if (options.tls_cert_file.empty()) return nullptr;
  return std::make_unique<tls::Context>(memory, tls::Context::Files{.certificate = options.tls_cert_file,
                                                                    .key = options.tls_key_file,
                                                                    .authority = options.tls_ca_cert_file});
}

void reread(std::string_view what, const std::function<void()>& read) {
  try {
    read();
    spdlog::info("reread the {}", what);
  } catch (const std::exception& error) {
    spdlog::warn("keeping the old {}: {}", what, printable(error.what(), std::string::npos));
  }
}

void reread_secrets(Settings& settings, tls::Context* tls) {
  if (!settings.password_file.empty()) {
    reread("password", [&] { settings.password = read_password(settings.password_file); });
  }
  if (tls != nullptr) reread("certificates", [&] { tls->reload(); });
}

int run_repair(const Settings& options, const Signals& signals) {
  require(::access(options.directory.c_str(), F_OK) == 0, "cannot repair " + options.directory);
  Memory memory;
  Store store(memory);
  fmt::print("{}", repair(Directory(options.directory), store, watch_progress(signals)));
  return 0;
}

int serve(Settings options, const Signals& signals) {
  const std::size_t max_sockets = plan_descriptors(options);
  std::vector<Listener> listeners = listen(options);
  // A fixed threshold keeps glibc from moving large blocks into its heap, where freeing may not return them.
  ::mallopt(M_MMAP_THRESHOLD, kMappedBlock);
  options.default_max_memory = settings::default_memory_limit();
  if (options.max_memory == 0) options.max_memory = options.default_max_memory;
  Memory memory(options.max_memory);
  memory.fixed = program_bytes();
  const std::unique_ptr<tls::Context> tls = set_up_tls(options, memory);

  // The store has no mutex. One thread runs each command to its end, so no lock can be held while a
  // connection waits, which is the trap that a blocking mutex held across an await sets in async servers.
  Store store(memory);
  store.set_when_full(options.when_full);
  std::optional<Directory> directory;
  std::unique_ptr<Journal> journal;
  std::optional<Compactor> compactor;
  Executor executor;
  if (!options.no_journal) {
    release_start_up_code();  // a replay may use all of the limit
    journal = recover(directory.emplace(options.directory), store,
                      {.fsync = options.fsync,
                       .now = static_cast<Millis>(wall_time().count() / 1000),
                       .machine_limit = options.default_max_memory,
                       .progress = watch_progress(signals)});
    spawn_journal_tasks(executor, *journal, compactor.emplace(store, *journal));
    spdlog::info("loaded {} keys from {}", store.size(), options.directory);
    options.directory = std::filesystem::absolute(options.directory);
  }

  // Serving pages in more code and stack. That comes out of what the keys leave for clients.
  memory.book(512 * kKiB);
  Service service(store, options.when_full);
  service.journal = journal.get();
  service.compactor = compactor ? &*compactor : nullptr;
  settings::put_in_force(service, options);
  Cluster::start(service);
  Replication::start(service);
  spawn_store_tasks(executor, service);

  spdlog::info("miftah {}: {}; {} MiB, {} when full; {}", MIFTAH_VERSION,
               journal ? "journal with fsync " + settings::shown(options, "appendfsync")
                       : "no journal, so a stop loses all keys",
               memory.limit / kMiB, service.room.evicts() ? "evicting" : "refusing writes",
               options.password.empty() ? "no password" : "password required");
  tell_systemd("READY=1");
  release_start_up_code();
  Loop(service, executor, signals, std::move(listeners), max_sockets, tls.get(), [&] {
    reread_secrets(service.settings, tls.get());
    if (service.cluster) reread("cluster map", [&] { service.cluster->reread(); });
  }).run();
  tell_systemd("STOPPING=1");

  if (compactor && !compactor->close_journal()) throw std::runtime_error("stopped with a failing journal");
  spdlog::info("stopped");
  return 0;
}

}  // namespace
}  // namespace miftah

int main(int argc, char** argv) {
  using namespace miftah;
  try {
    const std::optional<Settings> options = read_options(argc, argv);
    if (!options) return 0;
    spdlog::set_default_logger(spdlog::stderr_logger_st("miftah"));
    spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
    settings::set_log_level(*options);
    const Signals signals;
    return options->repair ? run_repair(*options, signals) : serve(*options, signals);
  } catch (const Interrupted&) {
    spdlog::info("interrupted while replaying; the journal is unchanged");
    return 0;
  } catch (const std::exception& error) {
    std::fputs(("miftah: " + printable(error.what(), std::string::npos) + "\n").c_str(), stderr);
    return 1;
  }
}
