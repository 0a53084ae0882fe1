#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "protocol/commands/commands.hpp"
#include "protocol/commands/identity.hpp"
#include "protocol/diagnosis/diagnosis.hpp"
#include "protocol/messaging/messaging.hpp"
#include "protocol/replication/replication.hpp"
#include "protocol/settings/table.hpp"
#include "protocol/text.hpp"
#include "store/journal/compactor.hpp"
#include "store/memory/machine.hpp"

namespace miftah::commands {
namespace {

class Report {
 public:
  explicit Report(Args wanted) : wanted_(wanted) {}

  // Starts the section if it was asked for.
  bool section(std::string_view title, bool by_default = true) {
    const auto selects = [&](std::string_view word) {
      return is_word(word, lowered(title)) || is_word(word, "all") || is_word(word, "everything") ||
             (by_default && is_word(word, "default"));
    };
    if (wanted_.empty() ? !by_default : std::ranges::none_of(wanted_, selects)) return false;
    text_ += fmt::format("{}# {}\r\n", text_.empty() ? "" : "\r\n", title);
    return true;
  }
  template <typename Value>
  void add(std::string_view name, const Value& value) {
    text_ += fmt::format("{}:{}\r\n", name, value);
  }
  const std::string& text() const { return text_; }

 private:
  Args wanted_;
  std::string text_;
};

void add_server(Report& report, const Service& service) {
  const Millis uptime = (std::max(service.store.now(), service.started_at) - service.started_at) / 1000;
  report.add("redis_version", kRedisVersion);
  report.add("server_name", "miftah");
  report.add("miftah_version", MIFTAH_VERSION);
  report.add("redis_mode", service.cluster ? "cluster" : "standalone");
  report.add("arch_bits", 64);
  report.add("multiplexing_api", "epoll");
  report.add("process_id", ::getpid());
  report.add("run_id", service.run_id);
  report.add("tcp_port", service.settings.port);
  report.add("uptime_in_seconds", uptime);
  report.add("uptime_in_days", uptime / 86400);
}

void add_memory(Report& report, const Service& service) {
  const Memory& memory = service.store.memory();
  const auto human = [](std::size_t bytes) {
    return fmt::format("{:.2f}M", static_cast<double>(bytes) / kMiB);
  };
  report.add("used_memory", memory.used());
  report.add("used_memory_human", human(memory.used()));
  report.add("used_memory_rss", resident_bytes());
  report.add("used_memory_dataset", memory.stored());
  report.add("mem_clients_normal", memory.buffers());
  report.add("maxmemory", memory.limit);
  report.add("maxmemory_human", human(memory.limit));
  report.add("maxmemory_dataset", memory.ceiling());
  report.add("maxmemory_policy", settings::shown(service.settings, "maxmemory-policy"));
}

void add_persistence(Report& report, const Service& service) {
  const Journal* journal = service.journal;
  report.add("loading", service.is_loading ? 1 : 0);
  report.add("journal_enabled", journal != nullptr ? 1 : 0);
  report.add("journal_status", service.journal_fails() ? "failed" : "ok");
  if (journal == nullptr) return;
  report.add("journal_fsync", settings::shown(service.settings, "appendfsync"));
  report.add("journal_bytes", journal->writer().bytes());
  report.add("journal_files", journal->writer().files());
  report.add("journal_compacting", service.compactor->active() ? 1 : 0);
  report.add("journal_compactions", service.compactor->completed());
  // Under Redis's names too, which are the ones that monitoring knows.
  report.add("aof_enabled", 1);
  report.add("aof_last_write_status", service.journal_fails() ? "err" : "ok");
  report.add("aof_current_size", journal->writer().bytes());
}

void add_statistics(Report& report, Service& service) {
  const auto topics = [&](Channels::Kind kind) {
    return service.uses_messaging() ? service.messaging().channels.size(kind) : 0;
  };
  const Statistics& statistics = service.statistics;
  report.add("total_connections_received", service.diagnosis->accepted_connections());
  report.add("rejected_connections", statistics.rejected_connections);
  report.add("total_commands_processed", statistics.work.commands);
  report.add("total_net_input_bytes", statistics.input_bytes);
  report.add("total_net_output_bytes", statistics.output_bytes);
  report.add("sync_full", service.uses_replication() ? service.replication().replicas.copies : 0);
  report.add("sync_partial_ok", service.uses_replication() ? service.replication().replicas.resumptions : 0);
  report.add("expired_keys", service.diagnosis->expired_keys());
  report.add("evicted_keys", service.diagnosis->evicted_keys());
  report.add("evicted_clients", statistics.evicted_clients);
  report.add("keyspace_hits", statistics.work.hits);
  report.add("keyspace_misses", statistics.work.misses);
  report.add("tracking_total_keys", service.uses_messaging() ? service.messaging().tracking.keys() : 0);
  report.add("pubsub_channels", topics(Channels::Kind::Channel));
  report.add("pubsub_patterns", topics(Channels::Kind::Pattern));
  report.add("pubsubshard_channels", topics(Channels::Kind::Shard));
  report.add("total_error_replies", service.diagnosis->error_replies());
  report.add("longest_busy_turn_usec", statistics.longest_busy_turn.count() / 1000);
  report.add("longest_busy_turn_cpu_usec", statistics.longest_busy_turn_cpu.count() / 1000);
  report.add("longest_idle_turn_usec", statistics.longest_idle_turn.count() / 1000);
}

void add_cpu(Report& report) {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  report.add("used_cpu_sys", fmt::format("{}.{:06}", usage.ru_stime.tv_sec, usage.ru_stime.tv_usec));
  report.add("used_cpu_user", fmt::format("{}.{:06}", usage.ru_utime.tv_sec, usage.ru_utime.tv_usec));
}

void add_keyspace(Report& report, const Store& store) {
  for (Db db = 0; db < kDatabases; ++db) {
    if (store.size(db) == 0) continue;
    // An avg_ttl of 0 means "not estimated", and parsers expect the field.
    report.add(fmt::format("db{}", db),
               fmt::format("keys={},expires={},avg_ttl=0", store.size(db), store.timed_keys(db)));
  }
}

void info(const Call& call) {
  const Service& service = call.service;
  Report report(call.args.subspan(1));
  const auto field = [&](std::string_view name, std::string_view value) { report.add(name, value); };
  if (report.section("Server")) add_server(report, service);
  if (report.section("Clients")) {
    report.add("connected_clients", service.statistics.connected_clients);
    report.add("maxclients", service.settings.max_clients);
    report.add("blocked_clients", service.uses_messaging() ? call.service.messaging().blocking.size() : 0);
    report.add("tracking_clients",
               service.uses_messaging() ? call.service.messaging().tracking.clients() : 0);
    report.add("pubsub_clients", service.uses_messaging() ? call.service.messaging().channels.clients() : 0);
  }
  if (report.section("Memory")) add_memory(report, service);
  if (report.section("Persistence")) add_persistence(report, service);
  if (report.section("Stats")) add_statistics(report, call.service);
  if (report.section("Replication")) {
    service.uses_replication() ? call.service.replication().describe(field)
                               : Replication::describe_none(field);
  }
  if (report.section("CPU")) add_cpu(report);
  if (report.section("Commandstats", false)) service.diagnosis->list_commands(field);
  if (report.section("Errorstats")) service.diagnosis->list_errors(field);
  if (report.section("Cluster")) report.add("cluster_enabled", service.cluster ? 1 : 0);
  if (report.section("Keyspace")) add_keyspace(report, service.store);
  call.reply.verbatim(report.text());
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"info", 0, kMany, kNoKeys, NoData, info, kSlow},
});
// clang-format on

}  // namespace

constinit const CommandRows kInfoRows = kRows;

}  // namespace miftah::commands
