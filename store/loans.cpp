#include "store/loans.hpp"

#include <utility>

namespace miftah {

Loans::Loan::Loan(Loan&& other) noexcept
    : loans_(std::exchange(other.loans_, nullptr)), shared_(other.shared_) {}

Loans::Loan& Loans::Loan::operator=(Loan&& other) noexcept {
  std::swap(loans_, other.loans_);
  std::swap(shared_, other.shared_);
  return *this;
}

Loans::Loan::~Loan() {
  if (loans_ != nullptr) loans_->give_back(shared_);
}

Loans::Loan Loans::lend(std::string_view value) {
  const auto [entry, first] = in_store_.try_emplace(value.data());
  if (first) entry->second = shared_.insert(shared_.end(), {.bytes = value.data()});
  entry->second->size = value.size();  // it may have been appended to since the last loan
  ++entry->second->borrowers;
  return {*this, entry->second};
}

void Loans::give_back(Handle shared) {
  if (--shared->borrowers > 0) return;
  if (shared->in_store) in_store_.erase(shared->bytes);
  memory_.buffers -= shared->copy.size();
  shared_.erase(shared);
}

void Loans::copy_out(const char* bytes) {
  const auto entry = in_store_.extract(bytes);
  if (!entry) return;
  Shared& shared = *entry.mapped();
  shared.in_store = false;
  shared.bytes = nullptr;
  if (!memory_.squeeze_for(shared.size)) return;
  shared.copy.assign(bytes, shared.size);
  shared.bytes = shared.copy.data();
  memory_.buffers += shared.size;
}

void Loans::recall_if(const std::function<bool(const char* bytes)>& doomed) {
  for (const Shared& shared : shared_) {
    if (shared.in_store && doomed(shared.bytes)) copy_out(shared.bytes);
  }
}

void Loans::follow(std::string_view value, const char* destination) {
  if (value.size() < kSmallest) return;
  auto entry = in_store_.extract(value.data());
  if (!entry) return;
  entry.key() = entry.mapped()->bytes = destination;
  in_store_.insert(std::move(entry));
}

}  // namespace miftah
