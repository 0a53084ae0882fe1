#include "protocol/messaging/messaging.hpp"

namespace miftah {

Messaging::Messaging(Service& service)
    : post_office(service), blocking(service), channels(service, post_office), service_(service) {
  service.store.tell(this);
}

Messaging::~Messaging() {
  service_.store.tell(nullptr);
}

void Messaging::run(const Call& call) {
  call.spec.run(call);
}

void Messaging::forget(Client& client) {
  channels.forget(client);
}

void Messaging::note_change(const Key& key, const Change& change) {
  if (!change.only_removes()) blocking.note_change(key);
}

void Messaging::note_flush(Db /*db*/) {}

void Messaging::end_attempt(bool kept) {
  channels.end_attempt(kept);
  post_office.end_attempt(kept);
}

}  // namespace miftah
