#pragma once

#include <list>
#include <map>
#include <unordered_map>

#include "protocol/call.hpp"

namespace miftah {

// Clients that wait for a key to get elements. They are served in the order in which they came, straight
// after the command, transaction or script that gave it some, so that no other request gets in between.
class Blocking {
 public:
  struct Request {
    Args keys;
    Type type;
    Millis timeout = 0;          // 0 for none
    std::string_view memo = {};  // for the request's later runs
  };

  explicit Blocking(Service& service);

  // For a handler that has nothing to give. Makes the client wait.
  void block(const Call& call, const Request& request);
  // In place of the handler. False unless the client's wait has timed out or been ended.
  static bool answer_if_over(const Call& call);
  // Empty at the request's first run.
  static std::string_view memo_of(const Client& client);
  static bool is_blocked(const Client& client);
  // Ends the wait with this error, which must outlast it, or else as by a timeout. False if there is none.
  bool unblock(Client& client, std::string_view error = {});

  void note_change(const Key& key) {
    if (!queues_.empty()) note_ready(key);
  }
  // Between requests.
  void serve_ready();
  Instant next_timeout() const { return timers_.empty() ? Instant::max() : timers_.begin()->first; }
  void time_out(Instant now);

  std::size_t size() const { return size_; }

 private:
  class Block;
  using Blocks = std::pmr::list<Block*>;
  struct Queue {
    Blocks blocks;
    bool is_ready = false;
  };

  static Block* block_of(const Client& client);
  void note_ready(const Key& key);
  void serve(const Key& key);

  Service& service_;
  std::pmr::unordered_map<std::uint64_t, Queue> queues_;  // by the key's id
  std::pmr::multimap<Instant, Block*> timers_;
  std::vector<std::pair<Db, std::string>> ready_;
  std::size_t size_ = 0;
};

}  // namespace miftah
