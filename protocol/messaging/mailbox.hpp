#pragma once

#include <optional>

#include "protocol/output.hpp"
#include "store/journal/ticket.hpp"

namespace miftah {

// What others have sent a client, until its turn. A client has one only while there is mail.
struct Mailbox {
  explicit Mailbox(Memory& memory) : mail(memory) {}

  Output mail;
  Ticket ticket;                          // mail must not report a change that could yet be lost
  std::optional<Output::Mark> tentative;  // where the present attempt's mail begins
  bool named = false;                     // its client is among those to be woken
};

}  // namespace miftah
