#include "reactor/loop.hpp"

#include <spdlog/spdlog.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cstring>

#include "protocol/replication/replication.hpp"
#include "reactor/links/primary_link.hpp"
#include "reactor/links/shard_links.hpp"
#include "reactor/tasks/idle_timeout.hpp"

namespace miftah {
namespace {

using namespace std::chrono_literals;

// How long connections are served before the journal, the tasks and new events get their turn.
constexpr auto kTurnLength = 500us;
constexpr std::uint32_t kSocketEvents = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI;
constexpr int kEventsPerTurn = 256;
constexpr int kAcceptsPerTurn = 64;
constexpr auto kAcceptPause = 100ms;

}  // namespace

Loop::Loop(Service& service, Executor& executor, const Signals& signals, std::vector<Listener> listeners,
           std::size_t max_sockets, tls::Context* tls, std::function<void()> reload)
    : service_(service),
      executor_(executor),
      signals_(signals),
      listeners_(std::move(listeners)),
      max_sockets_(max_sockets),
      tls_(tls),
      reload_(std::move(reload)),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      dialer_{[this](int descriptor) { return watch(descriptor, kSocketEvents); }, tls},
      connections_(service),
      meter_(service.statistics) {
  bool watching = epoll_ && watch(signals.descriptor(), EPOLLIN);
  if (service.journal != nullptr) watching = watching && watch(service.journal->sync_event(), EPOLLIN);
  for (const Listener& listener : listeners_) watching = watching && watch(listener.descriptor(), EPOLLIN);
  require(watching, "cannot set up epoll");
  executor.spawn(std::make_unique<IdleTimeout>(service, connections_));
  executor.spawn(std::make_unique<PrimaryLink>(service, dialer_));
  if (service.cluster) executor.spawn(std::make_unique<ShardLinks>(service, dialer_));
}

void Loop::run() {
  for (const Listener& listener : listeners_) spdlog::info("listening on {}", listener.address().text());

  for (Instant now = Clock::now(); !service_.stopping;) {
    if (signals_.take_reload_request()) reload_();
    const Instant start = collect_events(timeout(now));
    service_.clock.notice_steps();
    connections_.time_out_overdue(start);
    connections_.serve_ready(start + kTurnLength);
    for (Listener& listener : listeners_) accept_clients(listener, start);
    commit();
    connections_.make_room(start, start + 2 * kTurnLength);
    connections_.shake_hands(start + kTurnLength);

    meter_.note_input(start);
    service_.tick();
    executor_.run_due(start);
    commit();

    now = Clock::now();
    meter_.record(start, now);
  }
  // Or this server would be ahead of its successor, and need a full copy to follow it.
  connections_.flush_replicas();
}

// Replies go out only after the changes that they report are in the journal, and on the replicas.
void Loop::commit() {
  if (service_.uses_replication()) service_.replication().before_commit();
  if (service_.journal != nullptr) service_.journal->commit();
  if (service_.uses_replication()) service_.replication().after_commit();
  connections_.wake_named();
  connections_.release_held(kTurnLength);
}

// Each descriptor is registered once, and never modified.
bool Loop::watch(int descriptor, std::uint32_t events) {
  epoll_event event{.events = events | EPOLLET, .data = {.fd = descriptor}};
  return ::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0;
}

int Loop::timeout(Instant now) const {
  if (connections_.any_ready()) return 0;
  Instant wake = std::min(executor_.next_turn(now), connections_.next_deadline());
  if (can_accept()) wake = std::min(wake, accept_after_);
  if (wake == Instant::max()) return -1;
  return wake <= now ? 0 : static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wake - now).count());
}

// Returns when the wait ended.
Instant Loop::collect_events(int timeout_ms) {
  std::array<epoll_event, kEventsPerTurn> events;
  const auto wait = [&](int millis) {
    return ::epoll_wait(epoll_.get(), events.data(), kEventsPerTurn, millis);
  };
  int count = 0;
  const std::uint64_t commands = service_.statistics.work.commands;
  if (timeout_ms != 0 && !service_.settings.no_polling &&
      spin_.is_worth_trying(commands - std::exchange(commands_, commands))) {
    for (const Instant end = Clock::now() + Spin::kLength; count == 0 && Clock::now() < end;) count = wait(0);
    spin_.note(count != 0);
  }
  if (count == 0) count = wait(timeout_ms);
  const Instant woken = Clock::now();
  for (int i = 0; i < count; ++i) {
    if (connections_.note_events(events[i].data.fd, events[i].events)) continue;
    dialer_.note_events(events[i].data.fd, events[i].events);
    note_readable(events[i].data.fd);
  }
  return woken;
}

void Loop::note_readable(int descriptor) {
  if (descriptor == signals_.descriptor()) service_.stopping |= signals_.take_stop_request();
  if (service_.journal != nullptr && descriptor == service_.journal->sync_event()) {
    service_.journal->collect_sync();
    connections_.release_held(kTurnLength);
  }
  for (Listener& listener : listeners_) listener.readable |= descriptor == listener.descriptor();
}

bool Loop::can_accept() const {
  return connections_.size() < max_sockets_ &&
         std::ranges::any_of(listeners_, [](const Listener& one) { return one.readable; });
}

void Loop::accept_clients(Listener& listener, Instant now) {
  for (int i = 0; i < kAcceptsPerTurn && listener.readable && can_accept() && now >= accept_after_; ++i) {
    Descriptor socket = listener.accept();
    if (socket && watch(socket.get(), kSocketEvents)) {
      const bool surplus = service_.statistics.connected_clients >= service_.settings.max_clients;
      if (surplus && accept_log_.allows()) {
        spdlog::warn("refusing clients: --maxclients {} is reached", service_.settings.max_clients);
      }
      const bool is_secured = tls_ != nullptr && listener.address().family() != AF_UNIX;
      connections_.add(std::move(socket), surplus, is_secured ? tls_ : nullptr);
    } else if (errno == EAGAIN) {
      listener.readable = false;
    } else if (errno != ECONNABORTED) {
      // Out of descriptors or memory. The clients wait in the backlog, which will give no second edge.
      const int error = errno;
      if (accept_log_.allows()) spdlog::warn("cannot accept clients for now: {}", std::strerror(error));
      accept_after_ = now + kAcceptPause;
    }
  }
}

}  // namespace miftah
