#include "protocol/clock.hpp"

#include <spdlog/spdlog.h>

#include <ctime>

namespace miftah {

using namespace std::chrono;

microseconds wall_time() {
  return duration_cast<microseconds>(system_clock::now().time_since_epoch());
}

microseconds time_since_boot() {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return seconds(now.tv_sec) + microseconds(now.tv_nsec / 1000);
}

ServerClock::ServerClock(Store& store)
    : store_(store), offset_(store.clock_offset()), base_(wall_time() + offset_ - source()) {}

void ServerClock::set(Millis time) {
  const auto step = round<milliseconds>(milliseconds(time) - now());
  if (abs(step) < 100ms) return;
  base_ += step;
  offset_ += step;
  store_.set_note(Note::ClockOffset, std::to_string(offset_.count()));
}

// Gradual corrections move both clocks alike, so only a step changes their distance.
void ServerClock::notice_steps() {
  constexpr auto kLeastStep = 20ms;
  const microseconds before = now();
  const microseconds wall = wall_time();
  if (abs(before - wall - offset_) < kLeastStep) return;
  if (now() - before > 1ms) return notice_steps();  // the process was paused between the readings
  const auto offset = round<milliseconds>(before - wall);
  spdlog::info("the wall clock has stepped by {} ms; deadlines stay as far away as they were",
               (offset_ - offset).count());
  offset_ = offset;
  store_.set_note(Note::ClockOffset, std::to_string(offset_.count()));
}

}  // namespace miftah
