#include "protocol/service.hpp"

#include "protocol/diagnosis/diagnosis.hpp"
#include "protocol/lua/scripts.hpp"
#include "protocol/messaging/messaging.hpp"
#include "protocol/replication/replication.hpp"
#include "store/journal/compactor.hpp"

namespace miftah {

Service::Service(Store& the_store, WhenFull when_full) : store(the_store), room(the_store, when_full) {
  room.free_idle = [this] {
    if (scripts_) scripts_->drop_interpreter();
    if (replication_) replication_->free_idle();
  };
  diagnosis = std::make_unique<Diagnosis>(*this);
  run_id = random_id();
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
  Ticket ticket = journal != nullptr ? journal->ticket(wrote) : Ticket();
  if (replication_ && saw_data) ticket.replicated = replication_->quorum.ticket();
  return ticket;
}

Gate Service::gate(const Ticket& ticket) const {
  const Gate written = journal != nullptr ? journal->gate(ticket) : Gate::Open;
  return ticket.replicated == 0 ? written : std::max(written, replication_->quorum.gate(ticket.replicated));
}

// A replica's full copy keeps the journal busy, which is no failure.
bool Service::journal_fails() const {
  if (journal == nullptr || journal->accepts_writes()) return false;
  return !is_loading || compactor->must_mend();
}

std::string_view Service::write_refusal() const {
  if (is_replica()) return "READONLY You can't write against a read only replica.";
  return journal_fails() ? kJournalFailing : "NOREPLICAS Not enough good replicas to write.";
}

void Service::forget(Client& client) {
  room.forget(client.handle);
  diagnosis->forget(client);
  if (messaging_) messaging_->forget(client);
  if (client.is_replica) replication_->replicas.forget(client);
}

[[gnu::noinline]] Replication& Service::replication() {
  if (!replication_) replication_ = std::make_unique<Replication>(*this);
  return *replication_;
}

bool Service::is_replica() const {
  return replication_ && replication_->follower;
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

Instant Service::next_timeout() const {
  return messaging_ ? messaging_->blocking.next_timeout() : Instant::max();
}

void Service::time_out(Instant now) {
  if (messaging_) messaging_->blocking.time_out(now);
}

}  // namespace miftah
