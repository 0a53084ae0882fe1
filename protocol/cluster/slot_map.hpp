#pragma once

#include <vector>

#include "protocol/cluster/slots.hpp"
#include "protocol/replication/endpoint.hpp"

namespace miftah {

struct SlotRange {
  HashSlot first;
  HashSlot last;
  auto operator<=>(const SlotRange&) const = default;
};

struct Shard {
  const Endpoint& primary() const { return servers.front(); }
  std::string slots_text(std::string_view separator = ",") const;

  std::vector<SlotRange> ranges;  // in order, and none touches the next
  std::vector<Endpoint> servers;  // the primary, then its replicas
};

// Which shard holds each slot. The file has a line for each shard: its slots, its primary and any replicas.
//
//   0-8000,9000-9999  10.0.0.1:7878  10.0.0.2:7878  # a comment
class SlotMap {
 public:
  // Throws unless each slot has one shard, and each server is named once.
  explicit SlotMap(const std::string& path);

  const std::vector<Shard>& shards() const { return shards_; }
  const Shard& shard_of(HashSlot slot) const { return shards_[owners_[slot]]; }
  bool divides_like(const SlotMap& other) const;

 private:
  static constexpr std::uint16_t kNobody = UINT16_MAX;

  void add_shard(const std::string& line);
  void claim(SlotRange range);

  std::vector<Shard> shards_;
  std::vector<std::uint16_t> owners_ = std::vector(kHashSlots, kNobody);
};

}  // namespace miftah
