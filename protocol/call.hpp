#pragma once

#include <array>
#include <optional>

#include "protocol/service.hpp"

namespace miftah {

constexpr std::string_view kSyntaxError = "ERR syntax error";
constexpr std::string_view kNotAnInteger = "ERR value is not an integer or out of range";
constexpr std::string_view kValueTooLarge = "ERR string exceeds maximum allowed size (64 MiB)";
constexpr std::string_view kStoreFull = "OOM command not allowed when used memory > 'maxmemory'.";
constexpr std::string_view kCanNeverFit = "OOM the value is too large for 'maxmemory'";
constexpr std::string_view kBudgetSpent = "OOM client buffers are out of memory under 'maxmemory'";
constexpr std::string_view kJournalFailing =
    "MISCONF the journal cannot be written, so writes are refused; see the log";

// One command being run, and what its handler needs.
struct Call {
  Store& store() const { return service.store; }

  // A lookup that counts as a hit or a miss.
  Record read(const Key& wanted) const {
    const Record record = store().find(wanted);
    ++(record ? service.statistics.hits : service.statistics.misses);
    return record;
  }

  // These reply with an error if they fail.
  std::optional<std::int64_t> integer(std::size_t index) const;
  // These make room, so any Record dies. The first is for `key` to hold such a value, plus `copy` bytes.
  [[nodiscard]] bool admit(std::size_t value_size, Millis deadline, std::size_t copy = 0) const;
  [[nodiscard, gnu::noinline]] bool admit(const Demand& demand) const;

  // An error in place of running the command. Inside MULTI it dooms the transaction.
  [[gnu::cold, gnu::noinline]] void reject(std::string_view error) const;
  void wrong_arity() const;

  // Calls visit(key, index of its word) for every `step`th word, prefetching ahead.
  template <typename Visit>
  void for_each_key(std::size_t step, Visit visit) const {
    if (args.size() <= 1 + step) return visit(key, std::size_t{1});
    std::array<Key, kLookahead> keys;
    for (std::size_t first = 1; first < args.size(); first += kLookahead * step) {
      const std::size_t count = std::min(kLookahead, (args.size() - first + step - 1) / step);
      for (std::size_t i = 0; i < count; ++i) keys[i] = Key(client.db, args[first + i * step]);
      store().visit_ahead({keys.data(), count}, [&](std::size_t i) {
        visit(keys[i], first + i * step);
        return true;
      });
    }
  }

  Service& service;
  Client& client;
  Reply& reply;
  const CommandSpec& spec;
  Args args;
  const Key& key;  // the first, if the command has one
};

// The command's first key, or an empty Key.
inline Key first_key(Db db, const CommandSpec& spec, Args args) {
  const std::size_t index = spec.keys == KeyLayout::Counted ? 3 : 1;
  return spec.keys != KeyLayout::NoKeys && index < args.size() ? Key(db, args[index]) : Key();
}

// Checks a request against its row and the client's state, then queues or runs it.
void dispatch(const Call& call);
// Runs a request that has passed the checks.
void run(const Call& call);

}  // namespace miftah
