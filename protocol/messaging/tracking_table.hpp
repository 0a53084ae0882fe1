#pragma once

#include <map>
#include <set>
#include <vector>

#include "store/store.hpp"

namespace miftah {

// Which clients have read which keys. A key is its name in any database, since an invalidation names none.
// What changes within an attempt is put back if that is undone.
class TrackingTable {
 public:
  using Reader = std::uint64_t;  // a client's id

  explicit TrackingTable(Store& store)
      : store_(store), reads_(&store.memory()), by_reader_(&store.memory()), log_(&store.memory()) {}

  void add(const Key& key, Reader reader);
  // Removes the key, and calls tell(reader, name) for each of its readers.
  template <typename Tell>
  void take(Hash key, Tell tell) {
    for (auto next = reads_.lower_bound({key, 0}); next != reads_.end() && next->first.first == key;) {
      const auto read = next++;
      if (read->second.era != era_) continue;
      tell(read->first.second, std::string_view(read->second.name));
      store_.has_begun() ? set_era(read, kRemoved) : erase(read);
    }
  }
  void clear();
  void end_attempt(bool kept);

  // Not within an attempt

  void forget(Reader reader);
  // A key that must leave for the table to be within its bounds. They take turns in the order of their
  // hashes.
  std::optional<Hash> surplus_key();

  std::size_t keys() const { return keys_; }

 private:
  // A read counts only while it is of the present era. So an attempt can remove one, or all, and still have
  // them for its undo.
  using Era = std::uint64_t;
  static constexpr Era kRemoved = 0;
  struct Read {
    std::pmr::string name;
    Era era = kRemoved;
  };
  using Reads = std::pmr::map<std::pair<Hash, Reader>, Read>;

  void set_era(Reads::iterator read, Era era);
  void erase(Reads::iterator read);
  void erase_past_eras();
  bool is_only_reader(Reads::iterator read) const;

  Store& store_;
  Reads reads_;
  std::pmr::set<std::pair<Reader, Hash>> by_reader_;
  std::pmr::vector<std::pair<Reads::key_type, Era>> log_;  // the eras that the present attempt has replaced
  Era era_ = 1;
  Era kept_era_ = 1;
  Hash hand_ = 0;
  std::size_t keys_ = 0;
  std::size_t name_bytes_ = 0;
};

}  // namespace miftah
