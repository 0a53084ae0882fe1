#pragma once

#include <algorithm>
#include <chrono>
#include <limits>
#include <memory>
#include <memory_resource>
#include <utility>

#include "store/key.hpp"

namespace miftah {

class Memory;
class Pages;

// Thrown by whatever cannot get memory under the limit. It is the one exception that serving expects: the
// command is undone, and runs again once room has been made.
struct NoRoom : std::bad_alloc {
  explicit NoRoom(std::size_t wanted = 0) : bytes(wanted) {}
  std::size_t bytes;
  std::size_t buffer = 0;  // the size of what was growing, if that is known
};

// Keeps emptied pages for a moment, since faulting one in again costs several times as much as filling it.
class Keeper {
 public:
  explicit Keeper(Memory& memory) : memory_(memory) {}
  Keeper(const Keeper&) = delete;
  Keeper& operator=(const Keeper&) = delete;
  virtual ~Keeper() { set_idle(0); }

  // Returns some or all of the pages to the kernel, in one short step. It may destroy the keeper.
  virtual void trim() = 0;
  std::size_t idle() const { return idle_; }
  std::chrono::steady_clock::time_point idle_since() const { return since_; }

 protected:
  void set_idle(std::size_t bytes);
  Memory& memory() const { return memory_; }

 private:
  Memory& memory_;
  std::size_t idle_ = 0;
  std::chrono::steady_clock::time_point since_;
  Keeper* older_ = nullptr;
  Keeper* newer_ = nullptr;
};

// The ledger behind --maxmemory. Whatever can grow with the clients' input is booked here, and so is any
// std::pmr container that is given it. It only says yes or no; protocol/room decides who gives way.
//
//   | fixed | keys ->         ceiling |        idle pages        <- clients | margin | limit
class Memory : public std::pmr::memory_resource {
 public:
  enum class Use : std::uint8_t { Keys, Clients };
  // Only bookings up to this size may use half of the margin, so that small requests go on while large
  // ones wait. The other half is for overdrafts.
  static constexpr std::size_t kSmallBooking = 32 * kKiB;

  // While one lasts, nothing is refused. It is for small amounts that are given back at once.
  class Overdraft {
   public:
    Overdraft(Memory& memory, bool on)
        : memory_(memory), before_(std::exchange(memory.overdrawing_, on || memory.overdrawing_)) {}
    Overdraft(const Overdraft&) = delete;
    Overdraft& operator=(const Overdraft&) = delete;
    ~Overdraft() { memory_.overdrawing_ = before_; }

   private:
    Memory& memory_;
    bool before_;
  };

  explicit Memory(std::size_t limit_bytes = std::numeric_limits<std::size_t>::max() / 4);
  ~Memory() override;

  std::size_t stored() const { return stored_; }
  std::size_t buffers() const { return buffers_; }
  std::size_t used() const { return fixed + stored_ + buffers_; }
  std::size_t spare() const { return limit - std::min(limit, used()); }
  std::size_t usable() const { return limit - std::min(limit, fixed); }
  std::size_t margin() const { return std::min(limit / 64, 16 * kMiB); }
  // Keys leave an eighth of the limit, so that a full store can still be read and emptied.
  std::size_t ceiling() const { return usable() - std::min(usable(), limit / 8); }

  bool has_room(std::size_t bytes, std::size_t if_freed = 0) const {
    return used() + bytes + margin() / (bytes > kSmallBooking ? 1 : 2) <= limit + if_freed;
  }
  // The same, unless the room is spoken for.
  bool fits(std::size_t bytes) const;
  void require(std::size_t bytes) const {
    if (!fits(bytes)) throw NoRoom(bytes);
  }
  // Books without asking, and returns idle pages to the kernel as far as the limit needs it.
  void book(std::size_t bytes, Use use = Use::Clients);
  void give_back(std::size_t bytes, Use use = Use::Clients) { account(use) -= bytes; }
  void take(std::size_t bytes) {
    if (!try_take(bytes)) throw NoRoom(bytes);
  }
  [[nodiscard]] bool try_take(std::size_t bytes);

  // malloc(), booked without asking. deallocate() frees it.
  void* overdraw(std::size_t bytes);
  // Like allocate() and deallocate(), on the keys' account.
  void* allocate_for_keys(std::size_t bytes);
  void deallocate_for_keys(void* block, std::size_t bytes);

  bool is_overdrawing() const { return overdrawing_; }
  std::size_t idle() const { return idle_; }
  Keeper* oldest_keeper() const { return oldest_; }
  Pages& pages() const { return *pages_; }

  std::size_t limit;
  std::size_t fixed = 0;    // the program and its idle connections
  std::size_t peak = 0;     // the highest used() since this was last set
  bool spoken_for = false;  // a client waits for memory, so others get only small bookings

 private:
  friend class Keeper;
  class FreedBlocks;

  std::size_t& account(Use use) { return use == Use::Keys ? stored_ : buffers_; }
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::size_t stored_ = 0;
  std::size_t buffers_ = 0;
  std::size_t idle_ = 0;
  bool overdrawing_ = false;
  Keeper* oldest_ = nullptr;
  Keeper* newest_ = nullptr;
  std::unique_ptr<FreedBlocks> freed_;
  std::unique_ptr<Pages> pages_;
};

// Memory for containers that die with the present call: on the stack while they are small.
template <std::size_t kBytes>
class Scratch : public std::pmr::monotonic_buffer_resource {
 public:
  explicit Scratch(Memory& memory) : monotonic_buffer_resource(&bytes_, kBytes, &memory) {}

 private:
  alignas(std::max_align_t) std::array<std::byte, kBytes> bytes_;
};

// From this size on, malloc() is told to give a block a mapping of its own, which free() returns at once.
constexpr std::size_t kMappedBlock = 64 * kKiB;

constexpr std::size_t kHugePage = 2 * kMiB;
// MADV_COLLAPSE, which headers before Linux 6.1 lack.
constexpr int kCollapseAdvice = 25;

std::size_t page_bytes();
inline std::size_t round_up(std::size_t size, std::size_t power_of_two) {
  return (size + power_of_two - 1) & ~(power_of_two - 1);
}

}  // namespace miftah
