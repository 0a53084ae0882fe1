#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <utility>
#include <vector>

#include "protocol/lua/arena.hpp"
#include "test/support/seed.hpp"

namespace miftah::test {
namespace {

struct WithArena {
  Memory memory;
  Arena arena{memory, [](std::size_t) {}};
};

struct Filled {
  bool intact(std::size_t length) const {
    return std::string_view(bytes, length).find_first_not_of(filler) == std::string_view::npos;
  }

  char* bytes = nullptr;
  std::size_t size = 0;
  char filler = 0;
};

}  // namespace

TEST_SUITE_BEGIN("Lua's arena");

TEST_CASE_FIXTURE(WithArena, "blocks of any size keep their bytes, aligned and below 2^47") {
  INFO(how_to_repeat());
  std::mt19937 random(seed());
  std::vector<Filled> blocks(500);
  for (int step = 0; step < 20'000; ++step) {
    Filled& block = blocks[random() % blocks.size()];
    REQUIRE(block.intact(block.size));
    if (random() % 2 == 0) arena.free(std::exchange(block, {}).bytes);
    const std::size_t size = 1 + random() % (std::size_t{8} << random() % (step % 16 == 0 ? 19 : 9));
    block.bytes =
        static_cast<char*>(block.bytes == nullptr ? arena.allocate(size) : arena.resize(block.bytes, size));
    REQUIRE(block.intact(std::min(size, block.size)));
    const auto address = reinterpret_cast<std::uintptr_t>(block.bytes);
    REQUIRE(address % 8 == 0);
    REQUIRE(address + size <= std::uintptr_t{1} << 47);
    block.size = size;
    block.filler = static_cast<char>(step);
    std::memset(block.bytes, block.filler, size);
  }
}

TEST_CASE_FIXTURE(WithArena, "what blocks of one size have freed serves any other size") {
  for (const std::size_t size : {20, 100, 36, 5'000, 200, 70'000, 44}) {
    std::vector<void*> blocks(4 * kMiB / (size + 4));
    for (void*& block : blocks) block = arena.allocate(size);
    for (void* block : blocks) arena.free(block);
    CHECK_MESSAGE(arena.booked() < 4 * kMiB * 105 / 100, size);
  }
}

TEST_CASE("an arena books what it uses, is unharmed by a refusal, and gives all back when dropped") {
  Memory memory;
  memory.limit = memory.used() + 16 * kMiB;
  const std::size_t before = memory.used();
  {
    Arena arena(memory, [](std::size_t) {});
    arena.allocate(100);
    CHECK(arena.booked() == Mappings::kStep);
    void* large = arena.resize(std::memset(arena.allocate(10 * kMiB), 'x', 1), 15 * kMiB);
    const std::size_t booked = arena.booked();
    CHECK(booked == 15 * kMiB + 2 * Mappings::kStep);
    CHECK_THROWS_AS(arena.resize(large, 16 * kMiB), NoRoom);
    CHECK_THROWS_AS(arena.allocate(kMiB), NoRoom);
    CHECK(*static_cast<char*>(large) == 'x');
    CHECK(memory.used() == before + booked);
  }
  CHECK(memory.used() == before);
}

TEST_SUITE_END();

}  // namespace miftah::test
