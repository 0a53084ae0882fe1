// The part of Store that gives one key's value to another.

#include "store/collections/transfer.hpp"

namespace miftah {

// A blob or a tree is then held by both, so the first key must go.
void Store::share(const Key& from, const Key& to) {
  const Slot slot = locate(to);
  const Record source = find(from);
  const Millis deadline = source.deadline();
  Database& database = admit(to, slot, source.value().size(), deadline);
  if (source.has_tree()) {
    database.write(to, slot, source.tree(), deadline);
    return announce(
        to,
        {.kind = Change::Kind::Rename, .db = to.db, .key = to.bytes, .number = from.db, .field = from.bytes});
  }
  if (source.has_blob()) {
    database.write(to, slot, source.share(), deadline);
  } else {
    const Record target =
        database.write(to, slot, source.value().size(), deadline, Database::OldValue::Discard, source.form());
    put_bytes(target.body(), find(from).value());  // found again, since the write may have moved it
  }
  announce(to, Change::of(to.db, find(to)));
}

// Outside begin() and keep(), erasing cannot fail.
void Store::rename(const Key& from, const Key& to) {
  if (!find(from) || (from.db == to.db && from.bytes == to.bytes)) return;
  share(from, to);
  erase(from);
}

void Store::copy(const Key& from, const Key& to) {
  const Record source = find(from);
  if (!source || (from.db == to.db && from.bytes == to.bytes)) return;
  if (source.has_blob()) {
    // Two keys never share a blob: each may be patched in place, and a restart would need room for both.
    const Slice value = source.share();
    return set(to, value.view(), source.deadline());
  }
  if (!source.has_tree()) return share(from, to);
  Tree& original = source.tree();
  const Millis deadline = source.deadline();
  as_one([&] {
    erase(to);
    copy_tree(original, to, deadline, *this);
  });
}

}  // namespace miftah
