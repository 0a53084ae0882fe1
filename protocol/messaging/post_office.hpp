#pragma once

#include "protocol/service.hpp"

namespace miftah {

// Fills mailboxes. Within an attempt, mail takes its memory at once, may throw NoRoom, and is taken back by
// an undo. At any other time it cannot fail, and a client whose mail would pass the limit is dropped.
class PostOffice {
 public:
  explicit PostOffice(Service& service) : service_(service), tentative_(&service.store.memory()) {}

  // write(reply) writes whole messages in the client's dialect.
  template <typename Write>
  void post(Client& client, Write write) {
    if (client.killed || client.leaving) return;
    const Memory::Overdraft overdraft(service_.store.memory(), !service_.store.has_begun());
    Output& mail = open(client).mail;
    Reply reply(mail, client.mode.dialect);
    write(reply);
    mail.require_whole();
    if (!service_.store.has_begun()) deliver_overdrawn(client);
  }
  // For a reply that has its memory already. Not within an attempt.
  void forward(Client& client, Output& reply);

  void end_attempt(bool kept);

 private:
  Mailbox& open(Client& client) {
    return client.mailbox && client.mailbox->tentative ? *client.mailbox : open_anew(client);
  }
  Mailbox& open_anew(Client& client);
  void deliver(Client& client);
  void deliver_overdrawn(Client& client);

  Service& service_;
  std::pmr::vector<Client*> tentative_;
};

}  // namespace miftah
