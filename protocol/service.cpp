#include "protocol/service.hpp"

#include "protocol/diagnosis/diagnosis.hpp"
#include "protocol/lua/scripts.hpp"
#include "protocol/messaging/messaging.hpp"
#include "store/journal/journal.hpp"

namespace miftah {

Service::Service(Store& the_store, WhenFull when_full) : store(the_store), room(the_store, when_full) {
  room.free_idle = [this] {
    if (scripts_) scripts_->drop_interpreter();
  };
  diagnosis = std::make_unique<Diagnosis>(*this);
  tick();
  started_at = store.now();
}

Service::~Service() = default;

std::chrono::microseconds Service::tick() {
  const std::chrono::microseconds now = clock.now();
  store.set_time(now.count() / 1000);
  return now;
}

Ticket Service::ticket() const {
  return journal != nullptr ? journal->ticket(wrote) : Ticket();
}

Scripts& Service::scripts() {
  if (!scripts_) scripts_ = std::make_unique<Scripts>(*this);
  return *scripts_;
}

// Out of line, or the flattened path of every request would hold all that the constructor calls.
[[gnu::noinline]] Messaging& Service::messaging() {
  if (!messaging_) messaging_ = std::make_unique<Messaging>(*this);
  return *messaging_;
}

Room::Instant Service::next_timeout() const {
  return messaging_ ? messaging_->blocking.next_timeout() : Room::Instant::max();
}

void Service::time_out(Room::Instant now) {
  if (messaging_) messaging_->blocking.time_out(now);
}

}  // namespace miftah
