#include "protocol/cluster/cluster.hpp"

#include <fmt/format.h>

#include "protocol/text.hpp"

namespace miftah {
namespace {

// The addresses by which a map may name this server.
std::vector<Endpoint> own_addresses(const Settings& settings) {
  if (settings.announce) return {*settings.announce};
  const std::vector<std::string> loopback{"127.0.0.1", "::1", "localhost"};
  std::vector<Endpoint> addresses;
  for (const std::string& host : settings.bind.empty() ? loopback : settings.bind)
    addresses.emplace_back(host, settings.port);
  return addresses;
}

std::pair<const Shard&, Endpoint> find_self(const SlotMap& map, const Settings& settings) {
  const std::vector<Endpoint> addresses = own_addresses(settings);
  for (const Shard& shard : map.shards()) {
    const auto found = std::ranges::find_first_of(shard.servers, addresses);
    if (found != shard.servers.end()) return {shard, *found};
  }
  throw std::runtime_error(
      fmt::format("{} does not name this server, {}; --announce gives it another address",
                  settings.cluster_map, addresses.front().text()));
}

// For keys that were stored outside a cluster.
void check_each_key(const Store& store, const SlotMap& map, const Shard& own) {
  if (store.size(0) != store.size())
    throw std::runtime_error("a cluster has only database 0, and this server has keys in another");
  Cursor cursor = 0;
  do {
    Entries found(&store.memory());
    cursor = store.walk(0, cursor, kLookahead, found);
    for (const auto& entry : found) {
      if (&map.shard_of(slot_of(entry.record.key())) == &own) continue;
      throw std::runtime_error(fmt::format("the map gives this server's key '{}' to another shard",
                                           printable(entry.record.key())));
    }
  } while (cursor != kEndCursor);
}

void record_slots(Store& store, const SlotMap& map, const Shard& own) {
  const std::string& held = store.note(Note::Slots);
  if (held == own.slots_text()) return;
  if (!held.empty() && store.size() > 0) {
    throw std::runtime_error(
        fmt::format("this server has the keys of slots {}, but the map gives it {}", held, own.slots_text()));
  }
  if (store.size() > 0) check_each_key(store, map, own);
  store.set_note(Note::Slots, own.slots_text());
}

}  // namespace

void Cluster::start(Service& service) {
  if (!service.settings.cluster_map.empty()) {
    service.cluster = std::make_shared<Cluster>(service, SlotMap(service.settings.cluster_map));
  } else if (!service.store.note(Note::Slots).empty()) {
    service.store.set_note(Note::Slots, "");  // from now on it may hold any key
  }
}

Cluster::Cluster(Service& service, SlotMap map) : outbox(service), service_(service), map_(std::move(map)) {
  adopt(map_);
}

void Cluster::reread() {
  SlotMap map(service_.settings.cluster_map);
  if (!map.divides_like(map_)) throw std::runtime_error("slots cannot move while the cluster serves");
  adopt(std::move(map));
}

void Cluster::adopt(SlotMap map) {
  const auto [own, self] = find_self(map, service_.settings);
  record_slots(service_.store, map, own);
  for (HashSlot slot = 0; slot < kHashSlots; ++slot) own_slots_[slot] = &map.shard_of(slot) == &own;
  is_named_primary_ = own.primary() == self;
  self_ = self;
  const HashSlot first = own.ranges.front().first;
  map_ = std::move(map);
  own_shard_ = &map_.shard_of(first);
}

void Cluster::relay_message(const Call& call) {
  if (call.spec.name == "publish") outbox.add(call, own_shard().ranges.front().first);
}

std::vector<Endpoint> Cluster::listeners() const {
  std::vector<Endpoint> servers;
  if (service_.is_replica())
    std::ranges::remove_copy(own_shard().servers, std::back_inserter(servers), self_);
  for (const Shard& shard : map_.shards()) {
    if (&shard != own_shard_) servers.push_back(shard.primary());
  }
  return servers;
}

}  // namespace miftah
