#include "store/collections/intake.hpp"

#include "store/collections/sorting_in.hpp"

namespace miftah {

namespace {

using Kind = Change::Kind;

// Sorting in rewrites every leaf that it touches, which pays only for many elements, and several to a leaf.
constexpr std::size_t kFewestSorted = kBlobBytes / kSortingBytesPerElement;
constexpr std::size_t kMostOldPerSorted = 8;
// Held bytes may end up in two trees, with their nodes, and must leave room for changes to other keys.
constexpr std::size_t kRoomPerHeldByte = 8;

}  // namespace

void Intake::make_way_for(const Change& change, const Key& key) {
  const bool replaces_it = holds(key) && change.type != type_ && change.kind != Kind::Deadline;
  if (replaces_it || change.kind == Kind::Rename || change.kind == Kind::Flush || !has_room_after(change))
    apply_held();
}

bool Intake::try_hold(const Change& change, const Key& key) {
  const bool is_fragment = change.kind == Kind::Fragment && field_order(change.type) == Order::Hashed;
  if (!is_fragment && !holds(key)) return false;
  const bool may_wait = is_fragment || change.kind == Kind::Put || change.kind == Kind::Remove;
  if (!may_wait || !holds(key) || !has_room_after(change)) {
    apply_held();
    if (!is_fragment || !has_room_after(change) || !is_partial(key, change.type)) return false;
    db_ = key.db;
    key_ = key.bytes;
    type_ = change.type;
  }

  if (is_fragment) {
    const std::optional<std::size_t> count = count_elements(change.bytes, type_);
    if (!count) return false;
    elements_.append(change.bytes);
    count_ += *count;
  } else {
    const Element element{change.field, has_values(type_) ? change.bytes : ""};
    edits_.reserve(sizeof change.kind + packed_size(element, true));
    edits_.extend_to(pack(put(edits_.end(), change.kind), element, true));
  }
  return true;
}

bool Intake::has_room_after(const Change& change) const {
  const Memory& memory = store_.memory();
  const std::size_t padding = change.type == Type::String ? change.number : 0;
  const std::size_t bytes =
      elements_.size() + edits_.size() + change.field.size() + change.bytes.size() + padding;
  const std::size_t needed = kRoomPerHeldByte * bytes + kSortingBytesPerElement * count_;
  return memory.stored() + memory.buffers() + needed < memory.ceiling();
}

bool Intake::is_partial(const Key& key, Type type) const {
  const Record record = store_.find(key);
  return record && record.has_tree() && record.tree().is_partial && record.type() == type;
}

void Intake::apply_held() {
  // The key may have been deleted or evicted since.
  if (const Key key(db_, key_); is_partial(key, type_)) {
    const Record record = store_.find(key);
    Collection collection(store_, key, type_, record);
    collection.keep_when_empty();
    add_elements(collection, record.tree());
    make_edits(collection);
  }
  elements_.release();
  count_ = 0;
  edits_.release();
}

void Intake::add_elements(Collection& collection, Tree& tree) {
  if (count_ >= std::max(kFewestSorted, tree.size / kMostOldPerSorted)) {
    try {
      store_.as_one([&] { sort_in(tree, {elements_.view(), count_}); });
      elements_.release();
      count_ = 0;
    } catch (const NoRoom&) {  // NOLINT(bugprone-empty-catch): one at a time they need less
    }
  }
  for (; !elements_.empty(); --count_) {
    const char* next = elements_.view().data();
    collection.put(unpack(next, has_values(type_)));
    elements_.consume(next - elements_.view().data());
  }
}

void Intake::make_edits(Collection& collection) {
  while (!edits_.empty()) {
    const char* const start = edits_.view().data();
    const char* next = start + sizeof(Kind);
    const Element element = unpack(next, true);
    load<Kind>(start) == Kind::Put ? collection.put(element) : collection.remove(element.field);
    edits_.consume(next - start);
  }
}

}  // namespace miftah
