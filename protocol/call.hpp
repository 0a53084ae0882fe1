#pragma once

#include <array>
#include <optional>

#include "protocol/attempt.hpp"
#include "protocol/settings/event_classes.hpp"

namespace miftah {

constexpr std::string_view kSyntaxError = "ERR syntax error";
constexpr std::string_view kNotAnInteger = "ERR value is not an integer or out of range";
constexpr std::string_view kNoSuchKey = "ERR no such key";
constexpr std::string_view kValueTooLarge = "ERR string exceeds maximum allowed size (64 MiB)";
constexpr std::string_view kJournalFailing =
    "MISCONF the journal cannot be written, so writes are refused; see the log";
constexpr std::string_view kLoading = "LOADING the replica is receiving a full copy";

template <typename T, std::size_t kCount>
union Uninitialised {
  Uninitialised() {}  // NOLINT(modernize-use-equals-default): the default would be deleted
  std::array<T, kCount> items;
};

// One command being run, and what its handler needs.
struct Call {
  Store& store() const { return service.store; }
  Db db() const { return client.mode.db; }
  bool speaks(Dialect dialect) const { return client.mode.dialect == dialect; }

  bool may_wait() const { return !attempt.request->spec.is(kRunsCommands); }

  // A lookup that counts as a hit or a miss.
  Record read(const Key& wanted) const {
    const Record record = store().find(wanted);
    ++(record ? service.statistics.work.hits : service.statistics.work.misses);
    if (!record && (service.settings.keyspace_events & events::kKeyMiss) != 0) publish_miss(wanted);
    return record;
  }
  [[gnu::cold, gnu::noinline]] void publish_miss(const Key& wanted) const;

  // Replies with an error if the key exists and holds something else.
  bool is_wrong_type(Record record, Type wanted = Type::String) const {
    if (!record || (wanted == Type::String ? record.is_string() : record.type() == wanted)) return false;
    wrong_type(record.type());
    return true;
  }
  [[gnu::cold, gnu::noinline]] void wrong_type(Type held) const;
  // Replies with an error if the word is no integer.
  std::optional<std::int64_t> integer(std::size_t index) const;
  // An error in place of running the command. Inside MULTI it dooms the transaction.
  [[gnu::cold, gnu::noinline]] void reject(std::string_view error) const;
  // The same after an attempt was undone, when there may be no room even for the error.
  void refuse(std::string_view error) const;
  void wrong_arity() const;

  // Calls visit(key, index of its word) for each of the row's keys, prefetching ahead.
  template <typename Visit>
  void for_each_key(Visit visit) const {
    if (args.size() == 2) return visit(key, std::size_t{1});
    constexpr std::size_t kAtOnce = 4 * kLookahead;
    Uninitialised<Key, kAtOnce> storage;
    auto& keys = storage.items;
    std::array<std::size_t, kAtOnce> indexes;
    std::size_t count = 0;
    const auto visit_gathered = [&] {
      store().visit_ahead({keys.data(), std::exchange(count, 0)}, [&](std::size_t i) {
        visit(keys[i], indexes[i]);
        return true;
      });
    };
    for_each_key_index(spec.keys, args, [&](std::size_t index) {
      std::construct_at(&keys[count], db(), args[index]);
      indexes[count] = index;
      if (++count == kAtOnce) visit_gathered();
    });
    visit_gathered();
  }

  Service& service;
  Attempt& attempt;
  Client& client;
  Reply& reply;
  const CommandSpec& spec;
  Args args;
  const Key& key;  // the first, if the command has one
};

// The word that is the command's first key if it has any, or else 0.
inline std::size_t first_key_index(const CommandSpec& spec, Args args) {
  const std::size_t index =
      spec.keys.first > 0 || spec.keys.count_at == 0 ? spec.keys.first : announcer_index(spec.keys, args) + 1;
  return index < args.size() ? index : 0;
}

inline Key first_key(Db db, const CommandSpec& spec, Args args) {
  const std::size_t index = first_key_index(spec, args);
  return index > 0 ? Key(db, args[index]) : Key();
}

// Checks a request against its row and the client's state, then queues or runs it.
void dispatch(const Call& call);
// Runs a request that has passed the checks.
void run(const Call& call);

}  // namespace miftah
