#include "protocol/lua/watchdog.hpp"

#include <csignal>
#include <ctime>
#include <utility>

namespace miftah {
namespace {

constexpr int kTickSignal = SIGVTALRM;
constexpr timespec kTick{.tv_sec = 0, .tv_nsec = 10'000'000};

// A signal handler has no other way to find it.
std::atomic<Watchdog*> running = nullptr;

Watchdog::Duration cpu_time() {
  timespec now{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

// The timer is left running, so that a run needs no system call. It counts CPU time, and so never wakes an
// idle process.
void Watchdog::start_ticking() {
  static bool ticking = false;
  if (ticking) return;

  struct sigaction action{};
  action.sa_handler = on_tick;
  action.sa_flags = SA_RESTART | SA_NODEFER;  // a jump out of the handler would leave the signal blocked
  sigset_t ticks{};
  ::sigemptyset(&ticks);
  ::sigaddset(&ticks, kTickSignal);
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = kTickSignal;
  const itimerspec period{.it_interval = kTick, .it_value = kTick};
  timer_t timer{};
  ticking = ::sigaction(kTickSignal, &action, nullptr) == 0 &&
            ::sigprocmask(SIG_UNBLOCK, &ticks, nullptr) == 0 &&
            ::timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0 &&
            ::timer_settime(timer, 0, &period, nullptr) == 0;
  if (!ticking) throw NoTimer(errno, std::generic_category(), "the CPU timer cannot be started");
}

void Watchdog::on_tick(int /*signal*/) {
  Watchdog* self = running;
  if (self == nullptr) return;
  const Duration now = cpu_time();
  if (self->first_tick_.load() == Duration::zero()) self->first_tick_ = now;
  if (now - self->first_tick_.load() < self->allowed_.load()) return;
  self->must_leave_ = true;
  if (self->exposed_) self->leave();
}

bool Watchdog::run_function(Duration limit, Duration& spent, const std::function<void()>& work) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  if (limit != Duration::zero()) start_ticking();
  allowed_.store(limit == Duration::zero() ? Duration::max() : limit - spent, kRelaxed);
  first_tick_.store(Duration::zero(), kRelaxed);
  must_leave_.store(false, kRelaxed);
  running.store(this, std::memory_order_release);
  if (sigsetjmp(exit_, 0) == 0) {  // saving the signal mask would be a system call
    expose(true);
    work();
    expose(false);
  }
  running.store(nullptr, kRelaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);

  if (first_tick_.load() != Duration::zero()) spent += cpu_time() - first_tick_.load();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return !must_leave_;
}

void Watchdog::leave() {
  expose(false);
  siglongjmp(exit_, 1);
}

}  // namespace miftah
