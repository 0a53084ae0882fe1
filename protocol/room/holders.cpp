#include "protocol/room/holders.hpp"

#include <utility>

namespace miftah {

Holders::Holder* Holders::find(Handle client) {
  const auto found = all_.find(client);
  return found == all_.end() ? nullptr : &found->second;
}

void Holders::update(Handle client, Holding holding) {
  Holder* holder = holding.is_trivial() ? find(client) : &all_[client];
  if (holder == nullptr) return;
  const bool done = holding.is_trivial() && !holder->waiting;
  if (done) holding = {};
  if (done || holding.input < holder->holding.input / 2) take_pass(*holder);  // its request has run
  if (holder->pass == 0) input_without_pass_ += holding.input - holder->holding.input;
  holder->holding = holding;
  if (done) all_.erase(client);
}

Holders::Others Holders::others_than(Handle client) const {
  Others others;
  std::size_t largest = Holding::kTrivialBytes;
  for (const auto& [other, holder] : all_) {
    const Holding& holding = holder.holding;
    if (other == client) continue;
    others.mail = std::max(others.mail, holding.mail);
    if (holder.waiting || !holder.pace.stalled()) {
      (holder.waiting && !holder.reads() ? others.waiting : others.moving) += holding.input + holding.output;
      continue;
    }
    others.stalled += holding.bytes();
    if (holding.bytes() > largest) others.largest_stalled = other;
    largest = std::max(largest, holding.bytes());
  }
  return others;
}

void Holders::refresh(const Clients& clients) {
  for (auto& [client, holder] : all_) {
    if (holder.holding.unsent > 0) holder.holding.output = clients.holding(client).output;
  }
}

bool Holders::sample(const Clients& clients, Instant now) {
  bool pass_lost = false;
  for (auto& [client, holder] : all_) {
    holder.pace.sample(clients.traffic(client), holder.waiting, now);
    if (!holder.pace.stalled() || holder.pass == 0) continue;
    take_pass(holder);
    pass_lost = true;
  }
  return pass_lost;
}

std::optional<Handle> Holders::deaf_with_mail(std::size_t bytes) const {
  const auto found = std::ranges::find_if(
      all_, [&](const auto& entry) { return entry.second.holding.mail > bytes && entry.second.pace.deaf(); });
  return found == all_.end() ? std::nullopt : std::optional(found->first);
}

bool Holders::give_pass(Holder& holder, std::size_t size, std::size_t budget) {
  if (holder.pass >= size) return true;
  if (size == kAnySize ? any_size_taken_ : sized_passes_ > holder.pass && sized_passes_ + size > budget)
    return false;
  take_pass(holder);
  holder.pass = size;
  any_size_taken_ |= size == kAnySize;
  sized_passes_ += size == kAnySize ? 0 : size;
  input_without_pass_ -= holder.holding.input;
  return true;
}

void Holders::take_pass(Holder& holder) {
  const std::size_t size = std::exchange(holder.pass, 0);
  if (size == 0) return;
  any_size_taken_ &= size != kAnySize;
  sized_passes_ -= size == kAnySize ? 0 : size;
  input_without_pass_ += holder.holding.input;
}

}  // namespace miftah
