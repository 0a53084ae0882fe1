#pragma once

#include "test/durability/workload.hpp"
#include "test/support/checks.hpp"
#include "test/support/shim.hpp"

namespace miftah::test {

inline std::string numbered_value(size_t number) {
  return key(number) + std::string(10 * kKiB, 'v');
}

inline Words backup_command(const std::filesystem::path& from, const std::filesystem::path& to) {
  // The tests run from the root of the repository.
  return {std::filesystem::absolute("scripts/backup.sh"), from, to};
}

struct Journalled {
  Connected start(const Words& more = {}) const { return Connected(flags + more, shim.environment()); }

  // About a hundred keys make a mebibyte.
  static void write_keys(Client& client, size_t count) {
    const auto set = [](size_t i) { return Words{"SET", key(i), numbered_value(i)}; };
    REQUIRE(client.count_replies(count, "+OK", set) == count);
  }

  void prepare(size_t keys) const {
    Connected first = start();
    write_keys(first.client, keys);
  }

  // Checks that no key has an altered value, and counts those that are there.
  static size_t count_intact(Client& client, size_t keys) {
    size_t intact = 0;
    for (size_t i = 0; i < keys; ++i) intact += client.call({"GET", key(i)}) == numbered_value(i) ? 1 : 0;
    CHECK(client.number({"DBSIZE"}) == intact);
    return intact;
  }

  Shim shim;
  std::filesystem::path directory = shim.data();
  Words flags = {"--dir", directory};
};

}  // namespace miftah::test
