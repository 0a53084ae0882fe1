// The part of Store that holds collections in records.

#include "store/store.hpp"

namespace miftah {

void Store::write_unannounced(const Key& key, std::string_view value, Millis deadline, Form form) {
  const Slot slot = locate(key);
  Database& database = admit(key, slot, value.size(), deadline);
  put_bytes(database.write(key, slot, value.size(), deadline, Database::OldValue::Discard, form).body(),
            value);
  ++counters_.changes;
}

void Store::set_small(const Key& key, Type type, std::string_view value, Millis deadline) {
  write_unannounced(key, value, deadline, {type});
  announce(key, Change::of(key.db, find(key)));
}

Record Store::splice_unannounced(const Key& key, std::size_t offset, std::size_t removed, std::size_t added) {
  Database& database = to_change(key.db);
  ++counters_.changes;
  return database.splice(key, database.find(key), offset, removed, added);
}

Tree& Store::plant_unannounced(const Key& key, Type type, Millis deadline) {
  const Slot slot = locate(key);
  Database& database = to_change(key.db);
  Tree& tree = forest_.plant(type);
  undo_.growth -= static_cast<std::ptrdiff_t>(tree.bytes);  // the record counts them again
  database.write(key, slot, tree, deadline);
  ++counters_.changes;
  return tree;
}

Record Store::record_of(const Tree& tree) const {
  const auto& database = databases_[tree.owner.db];
  if (!database) return Record();
  const Slot slot = database->index().find(tree.owner.hash, [&](Ref ref) {
    return database->record(ref).has_tree() && &database->record(ref).tree() == &tree;
  });
  return record_at(tree.owner.db, slot);
}

std::size_t Store::tree_bytes(Db db) const {
  std::size_t bytes = 0;
  for (const Tree* tree = forest_.newest(); tree != nullptr; tree = tree->older) {
    if (tree->owner.db == db && record_of(*tree)) bytes += tree->bytes;
  }
  return bytes;
}

std::optional<Store::Footprint> Store::footprint(const Key& key) const {
  const Slot slot = slot_of(key);
  const Record record = record_at(key.db, slot);
  if (!record || record.deadline() < now_) return std::nullopt;
  constexpr std::size_t kInIndex = 8;
  return Footprint{
      kInIndex + databases_[key.db]->cost(slot.ref()) + (record.has_tree() ? record.tree().bytes : 0),
      slot.bucket->heat(slot.index)};
}

}  // namespace miftah
