#pragma once

#include <memory>
#include <string>

#include "protocol/reply.hpp"
#include "protocol/transaction.hpp"

namespace miftah {

enum class Label { Name, Library, LibraryVersion };

// What commands know and change about one client. The rare parts are allocated on first use.
struct Client {
  bool queueing() const { return transaction && transaction->queueing; }
  std::string_view label(Label which) const;
  // False if the budget is spent.
  [[nodiscard]] bool set_label(Label which, std::string_view text, Budget& budget);

  std::uint64_t id = 0;
  Millis connected_at = 0;
  Millis active_at = 0;
  std::unique_ptr<Buffer> labels;  // in the order of Label, each followed by a space
  std::unique_ptr<Transaction> transaction;
  Dialect dialect = Dialect::Unknown;
  Command last_command = Command::Unknown;
  Db db = 0;
  bool authenticated = false;
  bool leaving = false;  // nothing more is run; it is closed once its replies are sent
};

}  // namespace miftah
