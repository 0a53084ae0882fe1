#pragma once

#include <memory>
#include <string>

#include "protocol/reply.hpp"
#include "protocol/transaction.hpp"

namespace miftah {

// What commands know and change about one client. The rare parts are allocated on first use.
struct Client {
  struct Labels {
    std::string name;
    std::string library;
    std::string library_version;
  };

  bool queueing() const { return transaction && transaction->queueing; }
  Labels& labels() { return *(set_labels ? set_labels : set_labels = std::make_unique<Labels>()); }

  std::uint64_t id = 0;
  Millis connected_at = 0;
  Millis active_at = 0;
  std::unique_ptr<Labels> set_labels;
  std::unique_ptr<Transaction> transaction;
  Dialect dialect = Dialect::Unknown;
  Command last_command = Command::Unknown;
  Db db = 0;
  bool authenticated = false;
  bool leaving = false;  // nothing more is run; it is closed once its replies are sent
};

}  // namespace miftah
