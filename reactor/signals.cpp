#include "reactor/signals.hpp"

#include <spdlog/spdlog.h>
#include <sys/signalfd.h>

#include <csignal>

namespace miftah {

Signals::Signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t taken;
  ::sigemptyset(&taken);
  ::sigaddset(&taken, SIGINT);
  ::sigaddset(&taken, SIGTERM);
  ::sigaddset(&taken, SIGHUP);
  ::sigprocmask(SIG_BLOCK, &taken, nullptr);
  descriptor_ = Descriptor(::signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC));
  require(static_cast<bool>(descriptor_), "cannot create a signalfd");
}

bool Signals::take_stop_request() const {
  signalfd_siginfo signal{};
  while (::read(descriptor(), &signal, sizeof signal) > 0) {
    if (signal.ssi_signo != SIGHUP) return true;
    spdlog::info("carrying on after SIGHUP");
    wants_reload_ = true;
  }
  return false;
}

}  // namespace miftah
