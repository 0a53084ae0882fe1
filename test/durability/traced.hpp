#pragma once

#include <algorithm>
#include <csignal>
#include <functional>
#include <set>

#include "test/durability/disk.hpp"
#include "test/durability/workload.hpp"
#include "test/support/seed.hpp"
#include "test/support/shim.hpp"

namespace miftah::test {

// A server under the shim, whose trace lets a test cut the power at any past moment.
template <typename Writes>
struct TracedWith {
  using Kind = Event::Kind;
  using Period = std::function<bool(const Workload::Progress& acknowledged)>;

  TracedWith() {
    shim.start_tracing();
    recovery_shim.inject(Fault::NoAio);
    recovery_shim.inject(Fault::SkippedSync);
  }

  Words flags(const std::string& fsync) const { return {"--dir", shim.data(), "--fsync", fsync}; }

  // Starts a server on what a power cut leaves of `disk`, and then once more, which must find nothing torn.
  void check_recovery(const Disk& disk, double luck, const Workload::Progress& promised) {
    INFO("luck ", luck);
    const TempDir remains;
    disk.cut_power(remains.path(), luck, random);
    Server server({"--dir", remains.path()}, recovery_shim.environment());
    workload.check(server, promised);
    // The ballast was written first, so any later write that is promised implies it.
    if (promised != Workload::Progress{}) Workload::check_ballast(server);
    if (random() % 4 != 0) return;
    server.stop(SIGKILL);
    const Server again({"--dir", remains.path()}, recovery_shim.environment());
    CHECK_FALSE(contains(again.log(), "torn"));
    workload.check(again, promised);
  }

  // Cuts after `count` events of each kind given, chosen at random within any `period`. With --fsync always,
  // or when only the process dies, all that had been acknowledged by then is promised.
  void check_cuts(bool always, size_t count, const std::vector<Kind>& kinds, const Period& period = {}) {
    INFO(how_to_repeat());
    const std::vector<Event> events = read_trace(shim.trace());
    std::set<const Event*> cuts;
    for (const Kind kind : kinds) {
      std::vector<const Event*> candidates;
      Workload::Progress so_far{};
      for (const Event& event : events) {
        if (event.kind == Kind::Send) Workload::note_receipts(event.bytes, so_far);
        if (event.kind == kind && (!period || period(so_far))) candidates.push_back(&event);
      }
      REQUIRE_FALSE(candidates.empty());
      std::ranges::sample(candidates, std::inserter(cuts, cuts.end()), static_cast<int>(count), random);
    }

    Disk disk;
    Workload::Progress acknowledged{};
    for (const Event& event : events) {
      disk.apply(event);
      if (event.kind == Kind::Send) Workload::note_receipts(event.bytes, acknowledged);
      if (!cuts.contains(&event)) continue;
      INFO("cut after event ", &event - events.data(), " of kind ", event.kind, " on ", event.name);
      const double luck = std::array{0.0, 0.5, 0.9, 0.999, 1.0}.at(cuts_made++ % 5);
      check_recovery(disk, luck, always || luck == 1 ? acknowledged : Workload::Progress{});
    }

    // The verdicts above mean something only if the shim saw every reply and every change to the disk.
    CHECK(acknowledged == workload.acknowledged());
    const TempDir modelled;
    disk.cut_power(modelled.path(), 1, random);
    CHECK((snapshot(modelled.path()) == snapshot(shim.data())));
  }

  // True if a power cut now, with the worst luck, would leave the last value written to "mark".
  bool survives_power_cut(const std::string& mark) {
    INFO(how_to_repeat());
    const std::vector<Event> events = read_trace(shim.trace());
    Disk disk;
    for (const Event& event : events) disk.apply(event);
    const TempDir remains;
    disk.cut_power(remains.path(), 0, random);
    Connected restarted({"--dir", remains.path()}, recovery_shim.environment());
    if (restarted.call({"GET", "mark"}) != mark) return false;
    workload.check(restarted.server, workload.acknowledged());
    return true;
  }

  size_t traced(Kind kind) const { return std::ranges::count(read_trace(shim.trace()), kind, &Event::kind); }

  static std::string write_mark(const Server& server, const std::string& mark) {
    return server.connect().call({"SET", "mark", mark});
  }

  Shim shim;
  Shim recovery_shim;
  Writes workload{seed() + 1};
  std::mt19937 random{seed() + 2};
  size_t cuts_made = 0;
};

}  // namespace miftah::test
