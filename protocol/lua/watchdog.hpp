#pragma once

#include <atomic>
#include <chrono>
#include <csetjmp>
#include <exception>
#include <functional>
#include <system_error>

namespace miftah {

// Runs code that may have to be abandoned at any instruction: Lua calls no hook inside a library function,
// and its pcall would catch an exception. The way out is a jump, so no destructor runs.
//
// Lua itself and the C functions that it calls hold no lock and own nothing outside the arena. Whatever
// does, or may throw, goes inside shield().
class Watchdog {
 public:
  using Duration = std::chrono::nanoseconds;
  struct NoTimer : std::system_error {
    using std::system_error::system_error;
  };

  // Adds the CPU time of `work` to `spent`, and abandons it, returning false, once that passes `limit`.
  // A limit of zero means none. The first tick, of about 10 ms, is free: short work reads no clock.
  template <typename Work>
  [[nodiscard]] bool run(Duration limit, Duration& spent, const Work& work) {
    return run_function(limit, spent, std::cref(work));
  }

  // Lets `work` finish even if time is up. If it throws, the run is abandoned, and run() throws the same.
  // It must call nothing in Lua that could allocate or raise an error.
  template <typename Work>
  void shield(const Work& work) {
    expose(false);
    try {
      work();
    } catch (...) {
      failure_ = std::current_exception();
      must_leave_.store(true, std::memory_order_relaxed);
    }
    if (must_leave_.load(std::memory_order_relaxed)) leave();
    expose(true);
  }

 private:
  static void start_ticking();
  static void on_tick(int signal);

  bool run_function(Duration limit, Duration& spent, const std::function<void()>& work);
  [[noreturn]] void leave();

  void expose(bool exposed) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    exposed_.store(exposed, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  sigjmp_buf exit_{};
  std::exception_ptr failure_;
  // Shared with the signal handler.
  std::atomic<bool> exposed_ = false;
  std::atomic<bool> must_leave_ = false;
  std::atomic<Duration> allowed_{};
  std::atomic<Duration> first_tick_{};  // by the CPU clock, or zero if there has been none
};

}  // namespace miftah
