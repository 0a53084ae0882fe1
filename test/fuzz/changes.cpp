// The journal's changes, as they are once their checksum has passed.

#include "store/collections/intake.hpp"
#include "store/journal/replay.hpp"
#include "store/journal/store_walk.hpp"
#include "test/fuzz/parser_check.hpp"

using namespace miftah;

namespace {

void read_whole(Store& store, const Change& change) {
  const Key key(change.db, change.key);
  const Record record = store.find(key);
  if (!record || record.is_string()) return;
  const Collection collection(store, key, record.type(), record);
  std::size_t count = 0;
  collection.for_each([&](Element /*element*/) { ++count; });
  test::expect(count == collection.size());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  Memory memory;
  Store store(memory);
  Intake intake(store);
  Applier applier(store, &intake);
  std::string_view payload(data, size);
  for (Change change{}; decode(payload, change.key, change);) {
    if (change.kind < Change::Kind::Whole && change.number > 64 * kKiB) continue;  // it is only slower
    try {
      applier.apply(change, Key(change.db, change.key));
    } catch (const std::runtime_error&) {
      return 0;
    }
    read_whole(store, change);
  }
  for (StoreWalk walk(store, [](const Change& /*change*/) {}); !walk.done();) walk.step();
  applier.finish();
  return 0;
}
