#pragma once

#include <memory>
#include <string>

#include "protocol/messaging/mailbox.hpp"
#include "protocol/reply.hpp"
#include "protocol/room/room.hpp"
#include "protocol/transactions/transaction.hpp"
#include "protocol/wait.hpp"

namespace miftah {

// What commands know and change about one client. The rare parts are allocated on first use.
struct Client {
  enum class Replies : std::uint8_t { On, Off, SkipNext, Skip };
  // The part that an undo puts back.
  struct Mode {
    Dialect dialect = Dialect::Unknown;
    Db db = 0;
    bool authenticated = false;
    bool subscribed = false;
    Replies replies = Replies::On;
  };

  bool queueing() const { return transaction && transaction->queueing; }

  std::uint64_t id = 0;
  Millis connected_at = 0;
  Millis active_at = 0;
  std::unique_ptr<std::pmr::string> labels;  // its name, library and version, each followed by a space
  std::unique_ptr<Transaction> transaction;
  std::unique_ptr<Wait> wait;
  std::unique_ptr<Mailbox> mailbox;
  Handle handle = 0;
  std::uint16_t last_command = 0;
  Mode mode;
  bool leaving = false;  // nothing more is run; it is closed once its replies are sent
  bool monitors : 1 = false;
  bool is_replica : 1 = false;
  bool killed = false;  // it is closed at once
};

// A connected client, as CLIENT LIST and CLIENT KILL see it.
struct Peer {
  Client* client;
  std::string address;
  std::string local_address;
  std::size_t input_bytes;
  std::size_t output_bytes;
};

}  // namespace miftah
