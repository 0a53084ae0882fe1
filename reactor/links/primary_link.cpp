#include "reactor/links/primary_link.hpp"

#include "protocol/replication/replication.hpp"

namespace miftah {
namespace {

using namespace std::chrono_literals;

constexpr auto kInterval = 250ms;
// Longer than a script may hold the primary up by default.
constexpr auto kSilence = 10s;

}  // namespace

Follower* PrimaryLink::follower() const {
  return service_.is_replica() ? &*service_.replication().follower : nullptr;
}

// REPLICAOF has ended or replaced the follower.
bool PrimaryLink::is_outdated() const {
  return link_.is_open() && (follower() == nullptr || follower()->stage() == Follower::Stage::Down);
}

Instant PrimaryLink::next_turn(Instant now) const {
  if (!service_.uses_replication()) return kWhenWoken;
  if (is_outdated()) return now;
  if (follower() == nullptr) return service_.replication().next_turn(now);
  return link_.can_move() || follower()->has_news() ? now : due_;
}

Poll<Done> PrimaryLink::poll(Instant now) {
  if (is_outdated()) {
    link_.close();
    due_ = now;
  }
  if (follower() == nullptr) {
    service_.replication().take_turn(now);
  } else {
    link_.is_open() ? talk(*follower(), now) : dial(*follower(), now);
  }
  return Poll<Done>::pending();
}

void PrimaryLink::dial(Follower& follower, Instant now) {
  due_ = now + kInterval;
  if (!follower.wants_link()) return;
  link_.open(follower.primary());
  if (!link_.is_open()) return hang_up(follower, link_.failure(), now);
  link_.output.append(follower.greet(), Buffer::Booking::Overdraw);
  heard_at_ = now;
}

void PrimaryLink::talk(Follower& follower, Instant now) {
  if (follower.has_news() || now >= due_) {
    link_.output.append(follower.acknowledge(), Buffer::Booking::Overdraw);
    due_ = now + kInterval;
  }
  const bool has_heard = link_.pump() > 0;
  if (!link_.is_open()) return hang_up(follower, link_.failure(), now);
  if (!has_heard) return now - heard_at_ > kSilence ? hang_up(follower, "it is silent", now) : void();
  heard_at_ = now;
  const auto used = follower.take(link_.input.view());
  used ? link_.input.consume(*used) : hang_up(follower, used.error(), now);
}

void PrimaryLink::hang_up(Follower& follower, std::string_view reason, Instant now) {
  follower.hang_up(reason);
  link_.close();
  due_ = now + kInterval;
}

}  // namespace miftah
