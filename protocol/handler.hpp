#pragma once

#include "protocol/messaging/messaging.hpp"

namespace miftah {

// What run() does, less the counting.
inline void run_handler(const Call& call) {
  const CommandSpec& spec = call.spec;
  if (spec.effect != Effect::NoData) {
    if (call.service.is_loading) return call.reply.error(kLoading);
    call.service.saw_data = true;
  }
  if (spec.writes()) call.attempt.note_write(call);
  if (spec.is(kRunsCommands)) call.attempt.make_undoable(call);
  call.service.uses_messaging() ? call.service.messaging().run(call) : spec.run(call);
  call.attempt.storing = false;
  ++call.service.statistics.work.commands;
}

}  // namespace miftah
