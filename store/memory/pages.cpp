#include "store/memory/pages.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cassert>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

namespace miftah {
namespace {

constexpr std::size_t kArenaBytes = 16 * kMiB;
constexpr std::size_t kTrimStep = 4 * kMiB;
// Added to the size under which a free run is listed, if none of its pages is resident.
constexpr std::size_t kCold = std::size_t{1} << 62;
// The same, if it is kept for the run before it.
constexpr std::size_t kSetAside = std::size_t{1} << 63;

}  // namespace

// One mapping, wholly divided into runs. It knows which of its free pages are still resident.
class Pages::Arena : public Keeper {
 public:
  Arena(Pages& owner, std::size_t size)
      : Keeper(owner.memory_),
        pages(owner),
        idle_pages_(size / page_bytes()),
        base_(static_cast<char*>(::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))) {
    if (base_ == MAP_FAILED) throw std::bad_alloc();
    ::madvise(base_, size, MADV_NOHUGEPAGE);
  }
  ~Arena() override {
    while (first != nullptr) delete std::exchange(first, first->after);
    ::munmap(base_, size());
  }

  char* base() const { return base_; }
  std::size_t size() const { return idle_pages_.size() * page_bytes(); }

  bool has_idle(const Run& run) {
    const auto flags = flags_of(run.bytes, run.size);
    return std::memchr(flags.data(), 1, flags.size()) != nullptr;
  }
  void mark(const char* bytes, std::size_t size, bool is_idle) {
    const auto flags = flags_of(bytes, size);
    const std::size_t before = std::count(flags.begin(), flags.end(), 1) * page_bytes();
    std::ranges::fill(flags, is_idle ? 1 : 0);
    set_idle(idle() - before + (is_idle ? size : 0));
    if (is_idle || before == size) return;
    promoted_ = 0;
    pages.promotable_ = true;
  }

  // Its other idle pages will probably be wanted soon too.
  void note_reuse() {
    const std::size_t bytes = idle();
    set_idle(0);
    set_idle(bytes);
  }

  void grow(std::size_t size) {
    idle_pages_.reserve(2 * size / page_bytes());
    void* moved = ::mremap(base_, this->size(), size, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED) throw std::bad_alloc();
    for (Run* run = first; run != nullptr; run = run->after) {
      run->bytes = static_cast<char*>(moved) + (run->bytes - base_);
    }
    base_ = static_cast<char*>(moved);
    idle_pages_.resize(size / page_bytes());
  }

  // Makes one more page huge, if one is wholly resident. The kernel is not left free to do so, or it would
  // fill what trim() returns.
  bool promote() {
    for (promoted_ = std::max(promoted_, -reinterpret_cast<std::uintptr_t>(base_) % kHugePage);
         promoted_ + kHugePage <= size();) {
      char* page = base_ + std::exchange(promoted_, promoted_ + kHugePage);
      if (!is_resident(page, page + kHugePage)) continue;
      ::madvise(base_, size(), MADV_HUGEPAGE);
      ::madvise(page, kHugePage, kCollapseAdvice);
      ::madvise(base_, size(), MADV_NOHUGEPAGE);
      return true;
    }
    return false;
  }

  void trim() override {
    const std::size_t goal = idle() - std::min(idle(), kTrimStep);
    assert(first != nullptr);
    for (Run* run = first; run != nullptr && idle() > goal; run = run->after) {
      if (!run->is_free() || !has_idle(*run)) continue;
      // From its end, since a run is reused from its start.
      for (std::size_t end = run->size; end > 0 && idle() > goal;) {
        const std::size_t step = std::min(end, kTrimStep);
        end -= step;
        ::madvise(run->bytes + end, step, MADV_DONTNEED);
        mark(run->bytes + end, step, false);
      }
      pages.unlist(*run);
      pages.list(*run);
    }
    if (idle() > 0 || !first->is_free() || first->after != nullptr) return;
    pages.unlist(*first);
    pages.arenas_.erase(self);
  }

  Pages& pages;
  std::list<Arena>::iterator self;
  Run* first = nullptr;
  bool owned = false;  // by its first run, which may grow into the rest

 private:
  std::span<std::uint8_t> flags_of(const char* bytes, std::size_t size) {
    return std::span(idle_pages_).subspan((bytes - base_) / page_bytes(), size / page_bytes());
  }

  bool is_resident(char* begin, char* end) {
    for (const Run* run = first; run != nullptr; run = run->after) {
      char* from = std::max(begin, run->bytes);
      const std::ptrdiff_t size = std::min(end, run->bytes + run->size) - from;
      if (size > 0 && run->is_free() && std::ranges::count(flags_of(from, size), 0) > 0) return false;
    }
    return true;
  }

  std::vector<std::uint8_t> idle_pages_;
  char* base_;
  std::size_t promoted_ = 0;  // how far promote() has looked
};

Pages::Pages(Memory& memory) : memory_(memory) {}

Pages::~Pages() = default;

Pages::Run& Pages::allocate(std::size_t size, bool own_arena) {
  size = round_up(size, page_bytes());
  Run* found = find_free(size, own_arena);
  if (found == nullptr) {
    Arena& arena = arenas_.emplace_front(*this, own_arena ? size : std::max(size, kArenaBytes));
    arena.self = arenas_.begin();
    found = &new_run(arena, arena.base(), arena.size(), nullptr);
  }
  Run& run = *found;
  run.arena->owned = own_arena;
  carve(run, size);
  run.clients = 1;
  memory_.book(size);
  return run;
}

Pages::Run* Pages::find_free(std::size_t size, bool whole_arena) {
  auto found = free_.lower_bound(size);
  if (whole_arena) {
    const auto is_whole = [](const Run& run) { return run.before == nullptr && run.after == nullptr; };
    while (found != free_.end() && found->first < kCold && !is_whole(*found->second)) ++found;
    return found != free_.end() && found->first < kCold ? found->second : nullptr;
  }
  if (found != free_.end() && found->first >= kCold) found = free_.lower_bound(kCold + size);
  return found != free_.end() && found->first < kSetAside ? found->second : nullptr;
}

void Pages::promote_one() {
  promotable_ = std::ranges::any_of(arenas_, [](Arena& arena) { return arena.promote(); });
}

bool Pages::has_own_arena(const Run& run) {
  return run.arena->owned;
}

bool Pages::extend(Run& run, std::size_t size) {
  Arena& arena = *run.arena;
  Pages& pages = arena.pages;
  const std::size_t extra = round_up(size, page_bytes()) - run.size;
  Run* next = run.after;
  if (next != nullptr && !next->is_free()) return false;
  if (next == nullptr || next->size < extra) {
    if (run.before != nullptr || (next != nullptr && next->after != nullptr)) return false;
    if (next == nullptr) next = &pages.new_run(arena, run.bytes + run.size, 0, &run);
    arena.grow(run.size + extra);
    next->size = extra;
  }
  pages.carve(*next, extra);
  absorb_next(run);
  pages.memory_.book(extra, run.use());
  return true;
}

void Pages::refer(Run& run, int keys, int clients) {
  Pages& pages = run.arena->pages;
  const Memory::Use before = run.use();
  run.keys += keys;
  run.clients += clients;
  if (!run.is_free() && run.use() == before) return;
  pages.memory_.give_back(run.size, before);
  if (run.is_free()) return pages.release(run);
  pages.memory_.book(run.size, run.use());
}

// The new run is free.
Pages::Run& Pages::new_run(Arena& arena, char* bytes, std::size_t size, Run* before) {
  auto run = std::make_unique<Run>(Run{.size = size, .arena = &arena, .before = before});
  run->bytes = bytes;
  run->spare_entry = free_.extract(free_.emplace(0, run.get()));
  list(*run);
  Run*& link = before != nullptr ? before->after : arena.first;
  run->after = link;
  if (link != nullptr) link->before = run.get();
  return *(link = run.release());
}

void Pages::list(Run& run) {
  run.spare_entry.key() =
      run.size + (run.arena->owned ? kSetAside : 0) + (run.arena->has_idle(run) ? 0 : kCold);
  run.listed = free_.insert(std::move(run.spare_entry));
}

void Pages::unlist(Run& run) {
  run.spare_entry = free_.extract(run.listed);
}

// Takes a free run into use, all but what lies beyond `size`.
void Pages::carve(Run& run, std::size_t size) {
  if (run.size > size) new_run(*run.arena, run.bytes + size, run.size - size, &run);
  run.size = size;
  unlist(run);
  run.arena->mark(run.bytes, size, false);
  run.arena->note_reuse();
}

void Pages::release(Run& run) {
  run.arena->mark(run.bytes, run.size, true);
  run.arena->owned = false;
  if (run.after != nullptr && run.after->is_free()) {
    unlist(*run.after);
    absorb_next(run);
  }
  if (run.before == nullptr || !run.before->is_free()) return list(run);
  Run& joined = *run.before;
  unlist(joined);
  absorb_next(joined);
  list(joined);
}

void Pages::absorb_next(Run& run) {
  const std::unique_ptr<Run> next(run.after);
  run.size += next->size;
  run.after = next->after;
  if (run.after != nullptr) run.after->before = &run;
}

}  // namespace miftah
