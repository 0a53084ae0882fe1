#pragma once

#include <unordered_map>

#include "protocol/buffer.hpp"
#include "protocol/parser.hpp"

namespace miftah {

// One client's watched keys, and the commands that it has queued since MULTI.
class Transaction {
 public:
  struct Queued {
    Command command;
    Hash first_key;
  };

  Transaction(Store& store, Budget& budget) : store_(store), budget_(budget), queue_(budget) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  // These two return false if the budget is spent.
  [[nodiscard]] bool watch(const Key& key);
  [[nodiscard]] bool push(Queued queued, Args args);

  bool watched_key_changed() const;
  std::string_view queue() const { return queue_.view(); }
  // Takes a command off the front of such a view, and fills `words` with its words.
  static Queued take(std::string_view& queue, Words& words);
  // EXEC will now refuse, so nothing more need be kept.
  void doom();
  void shrink() { queue_.shrink(); }

  bool doomed() const { return doomed_; }
  std::size_t size() const { return size_; }
  bool writes() const { return writes_; }
  std::size_t held() const { return queue_.capacity() + watched_.size() * kWatchCost; }

  bool queueing = false;

 private:
  static constexpr std::size_t kWatchCost = 128;  // its nodes here and in the store

  struct Watched {
    std::uint64_t changes;
    std::uint64_t flushes;
    Millis deadline;
    Db db;
    bool existed;
  };

  Store& store_;
  Budget& budget_;
  std::unordered_map<Watches::Id, Watched> watched_;
  Buffer queue_;  // for each command: Queued, a count of words, and each word's size and bytes
  std::size_t size_ = 0;
  bool writes_ = false;
  bool doomed_ = false;
};

}  // namespace miftah
