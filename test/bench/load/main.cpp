// The load generator. It polls without sleeping, so that no server pays for waking it. With a bystander it
// sleeps: a host that rations a virtual machine's CPU freezes it for milliseconds if every core is kept busy.

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <deque>
#include <iostream>
#include <limits>
#include <thread>

#include "test/bench/checked.hpp"
#include "test/bench/load/connection.hpp"

namespace miftah::test {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr uint64_t kUnlimited = std::numeric_limits<uint64_t>::max();
constexpr Seconds kWarmUp = 20ms;
constexpr Seconds kLongestRun = 1h;
constexpr auto kLongestSilence = 60s;
constexpr auto kBystanderInterval = 200us;

double cpu_seconds(int pid) {
  // The kernel's count is exact only for a process that is off the CPU, so let it get back to sleep.
  std::this_thread::sleep_for(1ms);
  clockid_t clock{};
  if (clock_getcpuclockid(pid, &clock) != 0) throw std::runtime_error("no process has --server-pid");
  timespec time{};
  checked(clock_gettime(clock, &time), "clock_gettime");
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

double percentile_seconds(Waits& waits, size_t percent) {
  if (waits.empty()) return 0;
  const auto rank = waits.begin() + static_cast<ptrdiff_t>((waits.size() - 1) * percent / 100);
  std::ranges::nth_element(waits, rank);
  return Seconds(*rank).count();
}

class Load {
 public:
  explicit Load(const Options& options)
      : options_(options),
        workload_(options.requests),
        listening_(options.listening),
        probes_({.dialect = options.requests.dialect, .work = Work::Miss, .first = kAbsentKey}),
        bystander_(options, poller_, 1, probes_, bystander_waits_) {
    if (options.bystander) bystander_.time_by_arrival();
    open(connections_, options.connections, options.batches, workload_, waits_);
    open(listeners_, options.listeners, 1, listening_, listener_waits_);
    listening_.allow(kUnlimited);
    for (Connection& listener : listeners_) listener.send_more();
    while (!listeners_caught_up()) poll();
    round_trip();
  }

  void measure() {
    if (options_.count == 0) run(kUnlimited, kWarmUp);
    waits_.clear();
    bystander_waits_.clear();
    const uint64_t made_before = workload_.made();
    const double cpu_before = server_cpu_seconds();
    const Seconds wall =
        options_.count ? run(options_.count, kLongestRun) : run(kUnlimited, Seconds(options_.seconds));
    const double cpu = server_cpu_seconds() - cpu_before;
    const uint64_t requests = workload_.made() - made_before;
    std::cout << R"({"requests": )" << requests << R"(, "seconds": )" << wall.count() << R"(, "per_second": )"
              << static_cast<double>(requests) / wall.count() << R"(, "server_ns_per_request": )"
              << cpu * 1e9 / static_cast<double>(requests) << R"(, "median_seconds": )"
              << percentile_seconds(waits_, 50) << R"(, "p99_seconds": )" << percentile_seconds(waits_, 99)
              << R"(, "bystander_seconds": )" << percentile_seconds(bystander_waits_, 100) << "}\n";
  }

 private:
  void open(std::deque<Connection>& group, size_t count, size_t batches, Workload& workload, Waits& waits) {
    while (group.size() < count) {
      group.emplace_back(options_, poller_, batches, workload, waits);
      // Waiting for the server now and then keeps its accept queue from overflowing.
      if (group.size() % 128 == 0) round_trip();
    }
  }

  bool listeners_caught_up() const {
    uint64_t heard = 0;
    for (const Connection& listener : listeners_) heard += listener.heard();
    // A subscriber first hears its subscription confirmed.
    const uint64_t made = workload_.made();
    const uint64_t due = options_.listening.endless ? (made + 1) * listeners_.size() : made;
    return listeners_.empty() || heard == due;
  }

  double server_cpu_seconds() const { return options_.server_pid ? cpu_seconds(options_.server_pid) : 0; }

  // Makes requests until either limit is reached, then waits for the last replies.
  Seconds run(uint64_t count, Seconds limit) {
    const auto start = Clock::now();
    auto next_probe = start;
    workload_.allow(count);
    for (Connection& connection : connections_) connection.send_more();
    while (!std::ranges::all_of(connections_, &Connection::idle) || !bystander_.idle() ||
           !listeners_caught_up()) {
      const auto now = poll();
      if (now - start > limit) workload_.allow(0);
      if (options_.bystander && now >= next_probe && bystander_.idle() && !connections_.front().idle()) {
        probe();
        next_probe = now + kBystanderInterval;
      }
    }
    return Clock::now() - start;
  }

  void probe() {
    probes_.allow(1);
    bystander_.send_more();
  }

  void round_trip() {
    probe();
    while (!bystander_.idle()) poll();
  }

  // Serves the sockets that are ready, and returns the time.
  Clock::time_point poll() {
    const int ready =
        epoll_wait(poller_, events_.data(), static_cast<int>(events_.size()), options_.bystander ? 1 : 0);
    for (const epoll_event& event : std::span(events_).first(std::max(ready, 0))) {
      Connection& connection = *static_cast<Connection*>(event.data.ptr);
      if (event.events != EPOLLOUT) connection.receive(buffer_);
      if (options_.reconnect && connection.idle() && &connection != &bystander_) connection.reconnect();
      connection.send_more();
    }
    const auto now = Clock::now();
    if (ready > 0) last_heard_ = now;
    if (now - last_heard_ > kLongestSilence) throw std::runtime_error("the server stopped answering");
    return now;
  }

  const Options& options_;
  int poller_ = checked(epoll_create1(0), "epoll_create1");
  Workload workload_;
  Workload listening_;
  Workload probes_;
  Waits waits_ = Waits(1 << 18);  // touched now, so that no page fault falls inside a run
  Waits bystander_waits_ = Waits(1 << 16);
  Waits listener_waits_;
  Connection bystander_;
  std::deque<Connection> connections_;
  std::deque<Connection> listeners_;
  std::vector<char> buffer_ = std::vector<char>(size_t{256} * 1024);
  std::array<epoll_event, 256> events_{};
  Clock::time_point last_heard_ = Clock::now();
};

}  // namespace
}  // namespace miftah::test

int main(int argc, char** argv) try {
  const miftah::test::Options options = miftah::test::parse_options(argc, argv);
  miftah::test::Load(options).measure();
} catch (const std::exception& error) {
  std::cerr << "load: " << error.what() << '\n';
  return 1;
}
