#pragma once

#include <list>
#include <map>

#include "store/memory/memory.hpp"

namespace miftah {

// Hands out runs of whole pages, for large values and large buffers alike, so that what one frees serves the
// other without a fault. Runs are carved from arenas, because a process may have only 65,530 mappings.
class Pages {
  class Arena;

 public:
  struct Run;
  using FreeRuns = std::multimap<std::size_t, Run*>;

  // Part of an arena. It is free while nothing refers to it.
  struct Run {
    bool is_free() const { return keys == 0 && clients == 0; }
    Memory::Use use() const { return keys > 0 ? Memory::Use::Keys : Memory::Use::Clients; }

    char* bytes = nullptr;
    std::size_t size = 0;
    std::uint32_t keys = 0;
    std::uint32_t clients = 0;
    Arena* arena = nullptr;
    Run* before = nullptr;
    Run* after = nullptr;
    FreeRuns::iterator listed;        // while free
    FreeRuns::node_type spare_entry;  // its entry for that list while in use, so that freeing never allocates
  };

  explicit Pages(Memory& memory);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  // Books the run for one client, without asking. A run with an arena to itself can always be extended.
  Run& allocate(std::size_t size, bool own_arena);
  static bool has_own_arena(const Run& run);
  // Lengthens a run without copying it, if it can. Its address may change.
  static bool extend(Run& run, std::size_t size);
  // Changes the counts, moves the run to the account that it then belongs to, and frees it at zero.
  static void refer(Run& run, int keys, int clients);

  // Huge pages make the kernel's copies faster. Making one can take milliseconds.
  bool promotable() const { return promotable_; }
  void promote_one();

 private:
  Run* find_free(std::size_t size, bool whole_arena);
  Run& new_run(Arena& arena, char* bytes, std::size_t size, Run* before);
  void list(Run& run);
  void unlist(Run& run);
  void carve(Run& run, std::size_t size);
  void release(Run& run);
  static void absorb_next(Run& run);

  Memory& memory_;
  FreeRuns free_;  // by size, those with resident pages first
  std::list<Arena> arenas_;
  bool promotable_ = false;
};

}  // namespace miftah
