#include "protocol/messaging/post_office.hpp"

namespace miftah {
namespace {

// A publisher that waits for memory gets it back in steps of this size.
constexpr std::size_t kSealedBytes = 240 * kKiB;

}  // namespace

Mailbox& PostOffice::open_anew(Client& client) {
  const bool is_tentative = service_.store.has_begun();
  if (is_tentative) tentative_.push_back(&client);
  if (!client.mailbox) client.mailbox = std::make_unique<Mailbox>(service_.store.memory());
  if (is_tentative) client.mailbox->tentative = client.mailbox->mail.mark();
  return *client.mailbox;
}

void PostOffice::forward(Client& client, Output& reply) {
  open(client).mail.append_all(reply);
  deliver(client);
}

void PostOffice::end_attempt(bool kept) {
  for (Client* client : tentative_) {
    if (!client->mailbox) continue;
    Mailbox& box = *client->mailbox;
    const Output::Mark start = std::exchange(box.tentative, std::nullopt).value_or(Output::Mark());
    if (kept) {
      deliver(*client);
      continue;
    }
    box.mail.rewind(start);
    if (box.mail.empty()) client->mailbox.reset();
  }
  tentative_.clear();
  if (tentative_.capacity() > 4 * kKiB) tentative_.shrink_to_fit();
}

void PostOffice::deliver(Client& client) {
  Mailbox& box = *client.mailbox;
  if (box.mail.text().size() >= kSealedBytes) box.mail.seal();
  box.ticket |= service_.ticket();
  if (!std::exchange(box.named, true)) service_.woken.push_back(client.handle);
}

// A client that reads has little mail, since its mailbox is emptied at every turn.
void PostOffice::deliver_overdrawn(Client& client) {
  deliver(client);
  const Memory& memory = service_.store.memory();
  if (memory.spare() >= memory.margin() / 4 || client.mailbox->mail.size() <= Memory::kSmallBooking) return;
  client.killed = true;
  client.mailbox.reset();
  ++service_.statistics.evicted_clients;
}

}  // namespace miftah
