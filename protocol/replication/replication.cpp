#include "protocol/replication/replication.hpp"

#include <spdlog/spdlog.h>

#include <filesystem>
#include <fstream>

#include "protocol/messaging/messaging.hpp"
#include "store/journal/directory.hpp"

namespace miftah {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

constexpr auto kBeat = 250ms;

// The file has two lines: whom to follow, and what --replicaof was then. Another flag overrules it.

fs::path role_file(const Settings& settings) {
  return fs::path(settings.directory) / "role";
}

std::string role_text(const std::optional<Endpoint>& primary) {
  return primary ? primary->text() : "no-one";
}

std::optional<Endpoint> read_role(const Settings& settings) {
  if (settings.no_journal) return settings.replica_of;
  std::string primary;
  std::string flag;
  std::ifstream(role_file(settings)) >> primary >> flag;
  if (flag == role_text(settings.replica_of)) return Endpoint::parse(primary);
  fs::remove(role_file(settings));
  return settings.replica_of;
}

void write_role(const Settings& settings, const std::optional<Endpoint>& primary) {
  if (settings.no_journal) return;
  const fs::path partial = role_file(settings) += ".partial";
  require(static_cast<bool>(std::ofstream(partial) << role_text(primary) << '\n'
                                                   << role_text(settings.replica_of) << '\n'
                                                   << std::flush),
          "cannot write " + partial.string());
  sync_path(partial);
  fs::rename(partial, role_file(settings));
  sync_path(settings.directory);
}

}  // namespace

// Roles

void Replication::start(Service& service) {
  if (const std::optional<Endpoint> primary = read_role(service.settings))
    return service.replication().follow(*primary);
  if (!service.store.note(Note::History).empty()) service.replication().stream.lead();
  if (service.uses_replication()) service.replication().before_commit();
}

Replication::Replication(Service& service)
    : stream(service), replicas(service, stream), quorum(service, stream, replicas.all), service_(service) {}

std::string Replication::change_role(const std::optional<Endpoint>& primary) {
  if (!primary && service_.is_loading) {
    return "LOADING this replica has only part of a copy; a restart brings back what its journal held before";
  }
  try {
    write_role(service_.settings, primary);
  } catch (const std::exception& error) {
    return fmt::format("ERR the role cannot be kept: {}", error.what());
  }
  if (primary) {
    const bool is_linked =
        follower && follower->primary() == *primary && follower->stage() > Follower::Stage::Greeting;
    if (is_linked) return {};
    service_.store.set_note(Note::Followed, "");
    follow(*primary);
  } else if (follower) {
    spdlog::info("no longer following {}; this is now a primary", follower->primary().text());
    follower.reset();
    quorum.take_office();
    stream.lead();
    before_commit();
  }
  return {};
}

void Replication::follow(const Endpoint& primary) {
  if (!follower) {
    replicas.send();
    quorum.resign();
    replicas.dismiss_all();
    stream.stop_leading();
    service_.store.freeze(true);
    for (const Peer& peer : service_.uses_messaging() ? service_.list_peers() : std::vector<Peer>()) {
      service_.messaging().blocking.unblock(*peer.client, kRoleChanged);
    }
  }
  stream.backlog.cut_back(stream.offset());
  follower.emplace(service_, stream, primary);
  spdlog::info("this is a replica of {}", primary.text());
}

// Each turn

void Replication::before_commit() {
  if (!follower) {
    replicas.send();
    quorum.review(Clock::now());
    service_.store.freeze(quorum.is_short());
  }
  stream.note_offset();
}

void Replication::after_commit() {
  if (follower) follower->note_commit();
}

Instant Replication::next_turn(Instant now) const {
  if (replicas.can_copy()) return now;
  return std::min(replicas.all.empty() ? Instant::max() : next_beat_, quorum.next_timeout());
}

void Replication::take_turn(Instant now) {
  replicas.copy_some();
  if (now < next_beat_) return;
  next_beat_ = now + kBeat;
  replicas.send_time();
}

void Replication::free_idle() {
  if (stream.leads() && replicas.all.empty()) stream.let_go();
}

// Sentinel reads these names.
void Replication::describe(const Field& field) const {
  const auto number = [&](std::string_view name, auto value) { field(name, std::to_string(value)); };
  field("role", follower ? "slave" : "master");
  if (follower) {
    const bool is_up = follower->stage() == Follower::Stage::Following && !service_.is_loading;
    const std::optional<Millis> since = follower->down_since();
    field("master_host", follower->primary().host);
    number("master_port", follower->primary().port);
    field("master_link_status", is_up ? "up" : "down");
    number("master_sync_in_progress", service_.is_loading ? 1 : 0);
    number("slave_repl_offset", service_.is_loading ? 0 : stream.offset());
    const Millis now = service_.store.now();
    if (!is_up)
      field("master_link_down_since_seconds",
            since ? std::to_string((now - std::min(now, *since)) / 1000) : "-1");
    number("slave_priority", follower->priority());
    number("slave_read_only", 1);
  }
  number("connected_slaves",
         std::ranges::count_if(replicas.all, [](const Replica& one) { return one.client != nullptr; }));
  for (std::size_t index = 0; const Replica& replica : replicas.all) {
    if (replica.client == nullptr) continue;
    const auto lag = std::chrono::floor<std::chrono::seconds>(Clock::now() - replica.heard_at);
    field(fmt::format("slave{}", index++),
          fmt::format("ip={},port={},state={},offset={},lag={},counts={:d}", replica.endpoint.host,
                      replica.endpoint.port, replica.acknowledged ? "online" : "send_bulk",
                      replica.acknowledged.value_or(0), replica.acknowledged ? lag.count() : 0,
                      replica.counts_from && replica.acknowledged >= replica.counts_from));
  }
  number("master_repl_offset", stream.offset());
}

void Replication::describe_none(const Field& field) {
  field("role", "master");
  field("connected_slaves", "0");
  field("master_repl_offset", "0");
}

}  // namespace miftah
