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

}  // namespace

Holders::Holders(const Memory& memory) : all_(memory.list_holders()), most_silent_bytes_(memory.limit / 16) {}

std::size_t Holders::askers_bytes() const {
  return group_of(all_, [](const Holder& one) { return one.asking; }).bytes;
}

std::size_t Holders::upload_bytes(bool asker_writes) const {
  return group_of(all_, [&](const Holder& one) { return one.uploading || (one.asking && asker_writes); })
      .bytes;
}

bool Holders::drop_one(Victims victims, std::size_t above) const {
  const auto may_go = [&](const Holder& one) {
    return !one.asking && (victims == Victims::Anyone || !one.uploading);
  };
  const Group silent = group_of(all_, [&](const Holder& one) { return may_go(one) && one.silent; });
  const Group larger = group_of(all_, [&](const Holder& one) { return may_go(one) && one.bytes > above; });
  const Holder* victim = silent.bytes > most_silent_bytes_ ? silent.largest : larger.largest;
  if (victim != nullptr) victim->drop();
  return victim != nullptr;
}

}  // namespace miftah
