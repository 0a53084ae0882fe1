#pragma once

#include <unordered_map>

#include "protocol/parser.hpp"
#include "store/store.hpp"

namespace miftah {

// One client's watched keys, and the commands that it has queued since MULTI.
class Transaction {
 public:
  struct Queued {
    const CommandSpec& spec;
    Hash first_key;
  };

  explicit Transaction(Store& store) : store_(store), watched_(&store.memory()), queue_(store.memory()) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() { unwatch_from(0); }

  // These two throw NoRoom.
  void watch(const Key& key);
  void push(Queued queued, Args args);

  std::size_t watched() const { return watched_.size(); }
  // Forgets all but the keys that were watched first.
  void unwatch_from(std::size_t count);
  bool watched_key_changed() const;
  std::string_view queue() const { return queue_.view(); }
  // Takes a command off the front of such a view, and fills `words` with its words.
  static Queued take(std::string_view& queue, Words& words);
  // EXEC will now refuse, so nothing more need be kept. The cause is for a client that has seen no error yet.
  void doom(std::string_view cause);

  bool doomed() const { return doomed_; }
  std::string_view cause() const { return cause_; }
  std::size_t size() const { return size_; }
  bool writes() const { return writes_; }
  std::size_t queue_bytes() const { return queue_.capacity(); }
  std::size_t watch_bytes() const { return watched_.size() * kWatchCost; }

  bool queueing = false;

 private:
  static constexpr std::size_t kWatchCost = 144;  // its nodes here and in the store

  struct Watched {
    std::size_t order = 0;
    std::uint64_t changes = 0;
    std::uint64_t flushes = 0;
    Millis deadline = kNever;
    Db db = 0;
    bool existed = false;
  };

  Store& store_;
  std::pmr::unordered_map<Watches::Id, Watched> watched_;
  Buffer queue_;  // for each command: its row, its first key's hash, a count of words, and each word's size
                  // and bytes
  std::size_t size_ = 0;
  std::string_view cause_;
  bool writes_ = false;
  bool doomed_ = false;
};

}  // namespace miftah
