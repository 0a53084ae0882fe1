#pragma once

#include "protocol/messaging/blocking.hpp"
#include "protocol/messaging/channels.hpp"
#include "protocol/messaging/key_events.hpp"
#include "protocol/messaging/post_office.hpp"
#include "protocol/messaging/tracking.hpp"

namespace miftah {

// The door to all that tells one client about what others do. It is made at its first use, and from then on
// hears of every command and every change.
class Messaging : private Store::Listener {
 public:
  explicit Messaging(Service& service);
  Messaging(const Messaging&) = delete;
  Messaging& operator=(const Messaging&) = delete;
  ~Messaging() override;

  // Runs the handler of any command, also within a transaction or a script.
  void run(const Call& call);
  // For a client that leaves, or is reset. It cannot fail.
  void forget(Client& client);

  PostOffice post_office;
  Blocking blocking;
  Channels channels;
  Tracking tracking;
  KeyEvents key_events;

 private:
  // These come from commands, and between them from expiry and eviction. Only within an attempt may they
  // throw.
  void note_change(const Key& key, const Change& change) override;
  void note_flush(Db db) override;
  void end_attempt(bool kept) override;

  Service& service_;
};

}  // namespace miftah
