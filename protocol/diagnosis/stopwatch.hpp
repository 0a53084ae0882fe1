#pragma once

#include "protocol/diagnosis/diagnosis.hpp"
#include "protocol/session.hpp"

namespace miftah {

// Turns the few readings of the clock in one client's turn into times for its commands.
class Stopwatch {
 public:
  Stopwatch(Workspace& workspace, const Client& client, std::chrono::microseconds start)
      : workspace_(workspace), client_(client), read_at_(start), long_message_(choose_long_message()) {}

  // A request that, with its reply, has at least this many bytes deserves a reading of its own.
  std::size_t long_message() const { return long_message_; }

  // Ticks after this request of the batch. The last one of each batch must be among those.
  [[gnu::noinline]] std::chrono::microseconds read_after(std::size_t index, bool may_be_slow) {
    Diagnosis& diagnosis = *workspace_.service.diagnosis;
    const std::chrono::microseconds now = workspace_.service.tick();
    const Workspace::Request& last = workspace_.requests[index];
    diagnosis.note_time(
        {.time = now - read_at_,
         .client = client_,
         .last = Args(workspace_.words).subspan(last.first_word, last.words),
         .is_due_to_last = may_be_slow || index == first_,
         .sampled = *workspace_.requests[first_ + diagnosis.sample(index + 1 - first_)].spec});
    first_ = index + 1 == workspace_.batch_size ? 0 : index + 1;
    long_message_ = choose_long_message();
    return read_at_ = now;
  }

 private:
  std::size_t choose_long_message() const {
    return workspace_.service.diagnosis->times_each_command() ? 0 : 16 * kKiB;
  }

  Workspace& workspace_;
  const Client& client_;
  std::chrono::microseconds read_at_;
  std::size_t long_message_;
  std::size_t first_ = 0;  // in the batch, of the requests since the last reading
};

}  // namespace miftah
