// The part of Session that waits for memory.

#include "protocol/session.hpp"

namespace miftah {

bool Session::resume_request(const Call& call) {
  call.attempt.script_time = pause_->script_time;
  if (Output& output = call.reply.output(); pause_->refusal == kBuffersFull && !output.empty()) {
    // Its own unread replies are in the way, as they would be for all that it sent after this.
    note_eviction(holding().bytes() + output.held());
    dismiss(kBuffersFull, output);
  } else if (!pause_->refusal.empty()) {
    call.refuse(pause_->refusal);
  } else if (!call.attempt.run(call) && !settle_failure(call)) {
    return false;
  }
  pause_.reset();
  return true;
}

// After an attempt was undone: tries again, refuses, or pauses and returns false.
bool Session::settle_failure(const Call& call) {
  do {
    const auto& [need, error] = call.attempt.failure();
    const Room::Answer answer = need ? service().room.ask(*need) : Room::Answer{.refusal = error};
    if (need && answer.must_wait) {
      Need with_words = *need;  // the list is freed while it waits
      with_words.bytes += workspace_.words.capacity() > Workspace::kKeptWords
                              ? workspace_.words.capacity() * sizeof(std::string_view)
                              : 0;
      pause(Reason::RoomToRun, with_words);
      return false;
    }
    if (!answer.refusal.empty()) {
      call.refuse(answer.refusal);
      break;
    }
  } while (!call.attempt.run(call));
  return true;
}

void Session::pause(Reason reason, Need need) {
  const Pause* earlier = pause_for(reason);
  const bool again = earlier != nullptr && earlier->stage == Pause::Stage::Granted;
  if (again)
    need.bytes = std::max(need.bytes, earlier->asked + earlier->asked / 64 + kKiB);  // or it might never end
  service().room.wait(client_.handle, need, again);
  pause_ = std::make_unique<Pause>(
      Pause{.reason = reason, .asked = need.bytes, .script_time = workspace_.attempt.script_time});
}

// For a request that cannot even be taken in. `unfinished` is what has come of it, if nothing lies before it.
void Session::pause_or_skip(Reason reason, const Need& need, std::optional<std::string_view> unfinished,
                            Output& output) {
  const bool refused = pause_for(reason) != nullptr && !pause_->refusal.empty();
  const std::string_view error = refused ? pause_->refusal : service().room.ask(need).refusal;
  if (error.empty()) return pause(reason, need);
  pause_.reset();
  const bool is_line = client_.mode.dialect == Dialect::Line;
  if (unfinished && client_.queueing() && !client_.transaction->doomed()) {
    client_.transaction->doom(error);
  } else if (unfinished && (is_line ? !unfinished->empty() : unfinished->starts_with('*'))) {
    is_line ? line_parser_.skip_request() : resp_parser_.skip_request();
    output.secure(error.size() + kKiB);
    Reply(output, client_.mode.dialect).error(error);
  } else {
    note_eviction(holding().bytes() + output.held());
    dismiss(error, output);
  }
}

void Session::resume(std::string_view refusal) {
  pause_->stage = Pause::Stage::Granted;
  pause_->refusal = refusal;
}

void Session::reconsider() {
  if (!pause_) return;
  service().room.stop_waiting(client_.handle);
  pause_->stage = Pause::Stage::Cancelled;
  pause_->refusal = {};
}

}  // namespace miftah
