#pragma once

#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

#include "store/memory.hpp"

namespace miftah {

// Lets a reply refer to a large value in place. The value is copied only if it is about to change while
// still on loan, and then once for all its borrowers.
class Loans {
  struct Shared {
    const char* bytes;  // null once the value is lost
    std::size_t size = 0;
    std::size_t borrowers = 0;
    bool in_store = true;
    std::string copy;
  };
  using Handle = std::list<Shared>::iterator;

 public:
  // Copying anything shorter is cheaper than tracking it.
  static constexpr std::size_t kSmallest = 16 * kKiB;

  class Loan {
   public:
    Loan(Loans& loans, Handle shared) : loans_(&loans), shared_(shared) {}
    Loan(Loan&& other) noexcept;
    Loan& operator=(Loan&& other) noexcept;
    ~Loan();

    // Valid until the next change to the store. Null if the value changed and a copy did not fit in memory.
    const char* bytes() const { return shared_->bytes; }
    std::size_t copied() const { return shared_->copy.size(); }

   private:
    Loans* loans_;
    Handle shared_;
  };

  explicit Loans(Memory& memory) : memory_(memory) {}

  // `value` must be a whole value in the store.
  Loan lend(std::string_view value);

  // The store calls these before it changes or moves a value.
  void recall(std::string_view value) {
    if (value.size() >= kSmallest) copy_out(value.data());
  }
  void recall_if(const std::function<bool(const char* bytes)>& doomed);
  void follow(std::string_view value, const char* destination);

 private:
  [[gnu::noinline]] void copy_out(const char* bytes);
  void give_back(Handle shared);

  Memory& memory_;
  std::list<Shared> shared_;
  std::unordered_map<const char*, Handle> in_store_;
};

}  // namespace miftah
