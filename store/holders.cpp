#include "store/holders.hpp"

#include "store/memory.hpp"

namespace miftah {
namespace {

struct Group {
  std::size_t bytes = 0;
  const Holder* largest = nullptr;
};

template <typename Predicate>
Group group_of(const std::vector<Holder>& holders, Predicate belongs) {
  Group group;
  for (const Holder& holder : holders) {
    if (!belongs(holder)) continue;
    group.bytes += holder.bytes;
    if (group.largest == nullptr || holder.bytes > group.largest->bytes) group.largest = &holder;
  }
  return group;
}

bool is_among(Victims victims, const Holder& holder) {
  return !holder.asking && (victims == Victims::Anyone || !holder.uploading);
}

bool drop(const Holder* holder) {
  if (holder != nullptr) holder->drop();
  return holder != nullptr;
}

}  // namespace

Holders::Holders(const Memory& memory) : all_(memory.list_holders()), most_silent_bytes_(memory.limit / 16) {}

std::size_t Holders::askers_bytes() const {
  return group_of(all_, [](const Holder& one) { return one.asking; }).bytes;
}

std::size_t Holders::upload_bytes(bool asker_writes) const {
  return group_of(all_, [&](const Holder& one) { return one.uploading || (one.asking && asker_writes); })
      .bytes;
}

bool Holders::drop_largest(Victims victims, std::size_t above) const {
  const Group larger =
      group_of(all_, [&](const Holder& one) { return is_among(victims, one) && one.bytes > above; });
  return drop(larger.largest);
}

bool Holders::drop_silent(Victims victims) const {
  const Group silent =
      group_of(all_, [&](const Holder& one) { return is_among(victims, one) && one.is_silent(); });
  return silent.bytes > most_silent_bytes_ && drop(silent.largest);
}

}  // namespace miftah
