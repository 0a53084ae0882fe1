#include <doctest/doctest.h>

#include <random>

#include "store/bytes.hpp"
#include "store/memory/buffer.hpp"
#include "store/memory/heap.hpp"
#include "store/memory/machine.hpp"
#include "test/support/common.hpp"
#include "test/support/temp_dir.hpp"

namespace miftah::test {
namespace {

void trim_all(Memory& memory) {
  while (memory.idle() > 0) memory.oldest_keeper()->trim();
}

}  // namespace

TEST_CASE("a size class holds its size and wastes at most 3 bytes or 3.2%") {
  for (std::size_t size = 3; size < kMiB; size += size / 301 + 1) {
    const std::size_t slot = Heap::slot_size_for(size);
    REQUIRE((slot >= size && slot - size <= std::max<std::size_t>(3, size / 31)));
    REQUIRE_EQ(Heap::slot_size_for(slot), slot);
  }
}

TEST_CASE("a size class stays whole across its chunks") {
  Memory memory;
  Heap heap(memory);
  std::vector<Ref> refs(1200000);
  for (std::size_t i = 0; i < refs.size(); ++i) put(heap.at(refs[i] = heap.allocate(8)), i);
  for (std::size_t last = refs.size() - 1; last > 0; --last) {
    heap.release(refs[0]);
    if (load<std::size_t>(heap.at(refs[0])) != last) FAIL("the last slot did not fill the gap");
  }
  CHECK_EQ(memory.stored(), page_bytes());
}

TEST_CASE("emptied pages serve the next blob, and go back to the kernel when the room is needed") {
  Memory memory(64 * kMiB);
  const char* first = Blob(memory, 10 * kMiB).bytes();
  CHECK_EQ(memory.idle(), 10 * kMiB);
  {
    const Blob second(memory, 6 * kMiB);
    CHECK(static_cast<const void*>(second.bytes()) == first);
    CHECK_EQ(memory.idle(), 4 * kMiB);
  }
  memory.take(60 * kMiB);
  CHECK_LE(memory.idle(), 4 * kMiB);
  CHECK_THROWS_AS(Blob(memory, 4 * kMiB), NoRoom);
}

TEST_CASE("huge pages are made unless the machine says never") {
  const TempDir dir;
  const auto setting = dir.path() / "enabled";
  CHECK_FALSE(allows_huge_pages(setting.c_str()));
  write_file(setting, "always [madvise] never\n");
  CHECK(allows_huge_pages(setting.c_str()));
  write_file(setting, "always madvise [never]\n");
  CHECK_FALSE(allows_huge_pages(setting.c_str()));
}

TEST_CASE("buffers keep their bytes, and the ledger its sums, however they grow and go") {
  Memory memory(96 * kMiB);
  std::mt19937 random(1);
  std::vector<std::pair<std::unique_ptr<Buffer>, std::string>> buffers(24);
  for (int step = 0; step < 3000; ++step) {
    CAPTURE(step);
    auto& [buffer, model] = buffers[random() % buffers.size()];
    if (!buffer || random() % 12 == 0) {
      if (buffer) REQUIRE((buffer->view() == model));
      buffer = std::make_unique<Buffer>(memory);
      model.clear();
    }
    const std::string bytes(random() % (64U << random() % 16), static_cast<char>(step));
    if (memory.fits(2 * (buffer->capacity() + bytes.size()) + kMiB)) {
      buffer->append(bytes);
      model += bytes;
    }
    if (random() % 8 == 0) {
      const std::size_t consumed = random() % (model.size() + 1);
      buffer->consume(consumed);
      model.erase(0, consumed);
    }
    if (step % 500 == 0) trim_all(memory);
    REQUIRE_LE(memory.used() + memory.idle(), memory.limit);
  }
  buffers.clear();
  trim_all(memory);
  CHECK_EQ(memory.used(), 0);
}

}  // namespace miftah::test
