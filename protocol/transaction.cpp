#include "protocol/transaction.hpp"

namespace miftah {

using Size = std::uint32_t;

Transaction::~Transaction() {
  for (const auto& [id, watched] : watched_) store_.watches().remove(id);
  budget_.give_back(watched_.size() * kWatchCost);
}

bool Transaction::watch(const Key& key) {
  const Watches::Id id = Watches::id_of(key);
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
  if (!queue_.reserve(std::max<std::size_t>(bytes, 256), Need::Request)) return false;

  char* at = put(put(queue_.end(), queued), static_cast<Size>(args.size()));
  for (const std::string_view word : args) at = put_bytes(put(at, static_cast<Size>(word.size())), word);
  queue_.extend_to(at);

  const CommandSpec& spec = spec_of(queued.command);
  ++size_;
  writes_ |= spec.writes();
  if (spec.effect == Effect::Adds) added_bytes_ += bytes + bytes / 32 + args.size() / 2 * Store::cost(0, 0);
  return true;
}

Transaction::Queued Transaction::pop(Words& words) {
  const char* at = queue_.view().data() + popped_bytes_;
  const auto queued = load<Queued>(at);
  words.resize(load<Size>(at + sizeof queued));
  at += sizeof queued + sizeof(Size);
  for (std::string_view& word : words) {
    word = {at + sizeof(Size), load<Size>(at)};
    at = word.end();
  }
  popped_bytes_ = at - queue_.view().data();
  return queued;
}

void Transaction::doom() {
  doomed_ = true;
  queue_.release();
}

}  // namespace miftah
