#pragma once

#include <cstdint>
#include <optional>

#include "protocol/instant.hpp"
#include "store/key.hpp"

namespace miftah {

// How far a client has got, as its socket tells it. The counts wrap around.
struct Traffic {
  std::uint32_t sent = 0;  // by the client
  std::uint32_t read = 0;
  bool waits_for_server = false;  // the client could go on, but for the server
};

// Tells a client that is moving from one that has stalled. Sockets show progress in steps of up to 64 KiB.
class Pace {
 public:
  static constexpr std::chrono::seconds kWindow{2};
  static constexpr std::int32_t kLeastBytes = 64 * kKiB;

  // Time during which the client is `waiting` for memory does not count against it, except as a reader.
  void sample(Traffic traffic, bool waiting, Instant now) {
    stalled_ = either_.is_overdue(traffic.sent + traffic.read, traffic.waits_for_server || waiting, now);
    deaf_ = reading_.is_overdue(traffic.read, traffic.waits_for_server, now);
  }
  bool stalled() const { return stalled_; }
  bool deaf() const { return deaf_; }

 private:
  struct Progress {
    bool is_overdue(std::uint32_t count, bool excused, Instant now) {
      if (since && !excused && static_cast<std::int32_t>(count - base) < kLeastBytes)
        return now - *since >= kWindow;
      since = now;
      base = count;
      return false;
    }

    std::optional<Instant> since;
    std::uint32_t base = 0;
  };

  Progress either_;
  Progress reading_;
  bool stalled_ = false;
  bool deaf_ = false;
};

}  // namespace miftah
