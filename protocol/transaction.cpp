#include "protocol/transaction.hpp"

namespace miftah {

using Size = std::uint32_t;

Transaction::~Transaction() {
  for (const auto& [id, watched] : watched_) store_.watches().remove(id);
  budget_.give_back(watched_.size() * kWatchCost);
}

bool Transaction::watch(const Key& key) {
  const Watches::Id id = key.id();
  if (watched_.contains(id)) return true;
  if (!budget_.take(kWatchCost, held(), Need::Reply)) return false;
  const Record record = store_.find(key);
  watched_[id] = {.changes = store_.watches().add(id),
                  .flushes = store_.flushes(key.db),
                  .deadline = record ? record.deadline() : kNever,
                  .db = key.db,
                  .existed = static_cast<bool>(record)};
  return true;
}

bool Transaction::watched_key_changed() const {
  return std::any_of(watched_.begin(), watched_.end(), [this](const auto& entry) {
    const auto& [id, watched] = entry;
    return store_.watches().changes(id) != watched.changes || watched.deadline < store_.now() ||
           (watched.existed && store_.flushes(watched.db) != watched.flushes);
  });
}

bool Transaction::push(Queued queued, Args args) {
  if (doomed_) return true;
  std::size_t bytes = sizeof queued + sizeof(Size);
  for (const std::string_view word : args) bytes += sizeof(Size) + word.size();
  const Need need = spec_of(queued.command).effect == Effect::Adds ? Need::Write : Need::Reply;
  if (!queue_.reserve(std::max<std::size_t>(bytes, 256), need)) return false;

  char* at = put(put(queue_.end(), queued), static_cast<Size>(args.size()));
  for (const std::string_view word : args) at = put_bytes(put(at, static_cast<Size>(word.size())), word);
  queue_.extend_to(at);

  ++size_;
  writes_ |= spec_of(queued.command).writes();
  return true;
}

Transaction::Queued Transaction::take(std::string_view& queue, Words& words) {
  const char* at = queue.data();
  const auto queued = load<Queued>(at);
  words.resize(load<Size>(at + sizeof queued));
  at += sizeof queued + sizeof(Size);
  for (std::string_view& word : words) {
    word = {at + sizeof(Size), load<Size>(at)};
    at = word.end();
  }
  queue.remove_prefix(at - queue.data());
  return queued;
}

void Transaction::doom() {
  doomed_ = true;
  queue_.release();
}

}  // namespace miftah
