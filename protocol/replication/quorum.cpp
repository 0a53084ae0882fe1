#include "protocol/replication/quorum.hpp"

#include <spdlog/spdlog.h>

namespace miftah {
namespace {

using namespace std::chrono_literals;

constexpr auto kSilence = 2s;
// Under steady writes a replica is always a few frames behind.
constexpr std::uint64_t kCaughtUpBytes = kMiB;

}  // namespace

class Quorum::Waiter : public Wait {
 public:
  Waiter(Quorum& quorum, Handle waiting)
      : client(waiting), list_(quorum.waiters_), place_(list_.insert(list_.end(), this)) {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() override { list_.erase(place_); }

  Handle client;
  std::uint64_t offset = 0;
  std::size_t replicas = 0;
  Instant deadline = Instant::max();

 private:
  std::list<Waiter*>& list_;
  std::list<Waiter*>::iterator place_;
};

// One that answers but gets no further, as with a full disk, is as good as silent.
void Quorum::acknowledge(Replica& replica, std::uint64_t offset, bool is_eligible) {
  if (replica.acknowledged < offset || offset == replica.sent) replica.heard_at = Clock::now();
  replica.acknowledged = offset;
  replica.is_eligible = is_eligible;
}

void Quorum::recount(Replica& replica, bool is_silent) {
  const WaitForReplica mode = service_.settings.wait_for_replica;
  const bool may_count = mode != WaitForReplica::Never && replica.is_eligible;
  if (replica.counts_from && (!may_count || (is_silent && mode == WaitForReplica::Auto))) {
    replica.counts_from.reset();
    spdlog::warn("replica {} no longer counts{}", replica.endpoint.text(),
                 may_count ? ": it has been silent for 2 s" : "");
  } else if (!replica.counts_from && may_count && !is_silent && replica.client != nullptr &&
             replica.acknowledged && *replica.acknowledged + kCaughtUpBytes >= stream_.offset()) {
    replica.counts_from = stream_.backlog.end();
    spdlog::info("replica {} has caught up; replies now wait for it", replica.endpoint.text());
  }
}

void Quorum::review(Instant now) {
  // While the server itself was held up, as by a script, it could not have heard anything.
  const auto unwatched = now - std::exchange(reviewed_at_, now);
  std::uint64_t least = kAll;
  bool is_missing = false;
  for (Replica& replica : replicas_) {
    if (unwatched > kSilence / 2) replica.heard_at = std::min(now, replica.heard_at + unwatched);
    const bool is_silent = now - replica.heard_at > kSilence;
    recount(replica, is_silent);
    if (!replica.counts_from) continue;
    least = std::min(least, replica.acknowledged.value_or(0));
    is_missing |= is_silent;
  }
  std::erase_if(replicas_,
                [](const Replica& replica) { return replica.client == nullptr && !replica.counts_from; });

  const bool insists = service_.settings.wait_for_replica == WaitForReplica::Always;
  const bool is_short =
      insists && (is_missing || least == kAll || (is_short_ && least < stream_.backlog.end()));
  if (least != kAll || !insists) safe_ = least;
  if (is_short && !is_short_) lost_until_ = stream_.backlog.end();
  if (std::exchange(is_short_, is_short) != is_short) {
    is_short ? spdlog::warn("a replica is missing; refusing writes")
             : spdlog::info("no replica is missing; accepting writes");
  }
  for (Waiter* waiter : waiters_) {
    if (now >= waiter->deadline || replicas_with(waiter->offset) >= waiter->replicas) wake(*waiter);
  }
}

Gate Quorum::gate(std::uint64_t ticket) const {
  if (ticket <= safe_) return Gate::Open;
  return ticket <= lost_until_ && (is_short_ || !stream_.leads()) ? Gate::Lost : Gate::Wait;
}

void Quorum::resign() {
  lost_until_ = stream_.backlog.end();
  is_short_ = true;
  for (Waiter* waiter : waiters_) wake(*waiter);
}

void Quorum::take_office() {
  safe_ = kAll;
  is_short_ = false;
}

// WAIT

std::size_t Quorum::replicas_with(std::uint64_t offset) const {
  return std::ranges::count_if(
      replicas_, [&](const Replica& one) { return one.client != nullptr && one.acknowledged >= offset; });
}

void Quorum::wait(const Call& call, std::size_t replicas, Millis timeout) {
  auto* waiter = static_cast<Waiter*>(call.client.wait.get());
  const std::uint64_t offset = waiter != nullptr ? waiter->offset : stream_.backlog.end();
  const std::size_t count = replicas_with(offset);
  if (count >= replicas || waiter != nullptr || !call.may_wait()) {
    return call.reply.integer(static_cast<std::int64_t>(count));
  }
  auto added = std::make_unique<Waiter>(*this, call.client.handle);
  added->offset = offset;
  added->replicas = replicas;
  if (timeout > 0 && timeout < INT32_MAX) added->deadline = Clock::now() + std::chrono::milliseconds(timeout);
  added->asleep = true;
  call.client.wait = std::move(added);
}

void Quorum::wake(Waiter& waiter) {
  if (std::exchange(waiter.asleep, false)) service_.woken.push_back(waiter.client);
}

Instant Quorum::next_timeout() const {
  Instant next = Instant::max();
  for (const Waiter* waiter : waiters_) next = std::min(next, waiter->deadline);
  return next;
}

}  // namespace miftah
