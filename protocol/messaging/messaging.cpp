#include "protocol/messaging/messaging.hpp"

namespace miftah {

Messaging::Messaging(Service& service)
    : post_office(service),
      blocking(service),
      channels(service, post_office),
      tracking(service, post_office),
      key_events(service),
      service_(service) {
  service.store.tell(this);
}

Messaging::~Messaging() {
  service_.store.tell(nullptr);
}

// Out of line, so that the flattened path of the usual request holds none of it.
[[gnu::noinline]] void Messaging::run(const Call& call) {
  if (call.client.wait && Blocking::answer_if_over(call)) return;
  const auto with_events = [](const Call& same) { same.service.messaging().key_events.run(same); };
  const auto handler = key_events.is_on() ? +with_events : call.spec.run;
  tracking.is_used() ? tracking.run(call, handler) : handler(call);
}

void Messaging::forget(Client& client) {
  tracking.forget(client);
  channels.forget(client);
}

// The same for the store, whose only listener this is: the linker would inline it all into Store::set.
[[gnu::noinline]] void Messaging::note_change(const Key& key, const Change& change) {
  if (!change.only_removes()) blocking.note_change(key);
  if (tracking.is_used()) tracking.note_change(key, change);
  if (key_events.is_on()) key_events.note_change(key, change);
}

[[gnu::noinline]] void Messaging::note_flush(Db /*db*/) {
  if (tracking.is_used()) tracking.note_flush();
}

[[gnu::noinline]] void Messaging::end_attempt(bool kept) {
  channels.end_attempt(kept);
  post_office.end_attempt(kept);
  if (tracking.is_used()) tracking.end_attempt(kept);
}

}  // namespace miftah
