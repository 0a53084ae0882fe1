#include "protocol/transactions/transaction.hpp"

#include <algorithm>

namespace miftah {

using Size = std::uint32_t;

void Transaction::watch(const Key& key) {
  const Watches::Id id = key.id();
  if (watched_.contains(id)) return;
  const Record record = store_.find(key);
  const Watched watched{.order = watched_.size(),
                        .changes = store_.watches().add(id),
                        .flushes = store_.flushes(key.db),
                        .deadline = record ? record.deadline() : kNever,
                        .db = key.db,
                        .existed = static_cast<bool>(record)};
  try {
    watched_.emplace(id, watched);
  } catch (const std::bad_alloc&) {
    store_.watches().remove(id);
    throw;
  }
}

void Transaction::unwatch_from(std::size_t count) {
  std::erase_if(watched_, [&](const auto& entry) {
    if (entry.second.order >= count) store_.watches().remove(entry.first);
    return entry.second.order >= count;
  });
}

bool Transaction::watched_key_changed() const {
  return std::ranges::any_of(watched_, [this](const auto& entry) {
    const auto& [id, watched] = entry;
    return store_.watches().changes(id) != watched.changes || watched.deadline < store_.now() ||
           (watched.existed && store_.flushes(watched.db) != watched.flushes);
  });
}

void Transaction::push(Queued queued, Args args) {
  if (doomed_) return;
  std::size_t bytes = sizeof queued.spec.id + sizeof queued.first_key + sizeof(Size);
  for (const std::string_view word : args) bytes += sizeof(Size) + word.size();
  queue_.reserve(std::max<std::size_t>(bytes, size_ == 0 ? 256 : 0));

  char* at = put(put(put(queue_.end(), queued.spec.id), queued.first_key), static_cast<Size>(args.size()));
  for (const std::string_view word : args) at = put_bytes(put(at, static_cast<Size>(word.size())), word);
  queue_.extend_to(at);

  ++size_;
  writes_ |= queued.spec.writes();
}

Transaction::Queued Transaction::take(std::string_view& queue, Words& words) {
  const char* at = queue.data();
  const auto next = [&]<typename T>(T /*type*/) { return load<T>(std::exchange(at, at + sizeof(T))); };
  const CommandSpec& spec = spec_of(next(CommandSpec().id));
  const Hash first_key = next(Hash());
  words.resize(next(Size()));
  for (std::string_view& word : words) {
    const Size size = next(Size());
    word = {std::exchange(at, at + size), size};
  }
  queue.remove_prefix(at - queue.data());
  return {spec, first_key};
}

void Transaction::doom(std::string_view cause) {
  if (!doomed_) cause_ = cause;
  doomed_ = true;
  queue_.release();
}

}  // namespace miftah
