#pragma once

#include "reactor/connections.hpp"
#include "reactor/links/link.hpp"
#include "reactor/listener.hpp"
#include "reactor/reports/turn_meter.hpp"
#include "reactor/signals.hpp"
#include "reactor/spin.hpp"

namespace miftah {

// The one edge-triggered epoll loop.
class Loop {
 public:
  // TCP listeners speak TLS if there is a context. `reload` is called on SIGHUP.
  Loop(Service& service, Executor& executor, const Signals& signals, std::vector<Listener> listeners,
       std::size_t max_sockets, tls::Context* tls, std::function<void()> reload);

  ~Loop() { executor_ = {}; }  // some tasks use its parts

  // Returns on SIGINT or SIGTERM.
  void run();

 private:
  bool watch(int descriptor, std::uint32_t events);
  int timeout(Instant now) const;
  Instant collect_events(int timeout_ms);
  void note_readable(int descriptor);
  bool can_accept() const;
  void accept_clients(Listener& listener, Instant now);
  void commit();

  Service& service_;
  Executor& executor_;
  const Signals& signals_;
  std::vector<Listener> listeners_;
  std::size_t max_sockets_;  // clients, and those that are being refused or closed
  tls::Context* tls_;
  std::function<void()> reload_;
  Descriptor epoll_;
  Dialer dialer_;
  Connections connections_;
  Instant accept_after_;
  Throttle accept_log_;
  TurnMeter meter_;
  Spin spin_;
  std::uint64_t commands_ = 0;  // at the last wait
};

}  // namespace miftah
