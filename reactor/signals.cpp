#include "reactor/signals.hpp"

#include <sys/signalfd.h>

#include <csignal>

namespace miftah {

Signals::Signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  sigset_t stops;
  ::sigemptyset(&stops);
  ::sigaddset(&stops, SIGINT);
  ::sigaddset(&stops, SIGTERM);
  ::sigprocmask(SIG_BLOCK, &stops, nullptr);
  descriptor_ = Descriptor(::signalfd(-1, &stops, SFD_NONBLOCK | SFD_CLOEXEC));
  require(static_cast<bool>(descriptor_), "cannot create a signalfd");
}

bool Signals::take_stop_request() const {
  signalfd_siginfo signal{};
  return ::read(descriptor(), &signal, sizeof signal) > 0;
}

}  // namespace miftah
