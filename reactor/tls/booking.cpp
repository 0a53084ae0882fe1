#include "reactor/tls/booking.hpp"

#include <malloc.h>
#include <openssl/crypto.h>

#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace miftah::tls {
namespace {

// The pages of OpenSSL's code that serving keeps resident.
constexpr std::size_t kCodeBytes = 3 * kMiB;
constexpr std::size_t kMallocOverhead = 16;  // as Memory counts it

// OpenSSL passes its allocator no argument of ours.
Memory* ledger = nullptr;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// It never refuses, since a failure in mid-record would end a healthy connection. Streams ask beforehand.
void* allocate(std::size_t bytes, const char* /*file*/, int /*line*/) {
  if (ledger == nullptr) return std::malloc(bytes);
  try {
    void* block = ledger->overdraw(bytes);
    ledger->give_back(bytes + kMallocOverhead);
    ledger->fixed += ::malloc_usable_size(block) + kMallocOverhead;
    return block;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void release(void* block, const char* /*file*/, int /*line*/) {
  if (ledger == nullptr || block == nullptr) {
    std::free(block);
    return;
  }
  const std::size_t bytes = ::malloc_usable_size(block);
  ledger->fixed -= bytes + kMallocOverhead;
  ledger->book(bytes + kMallocOverhead);
  ledger->deallocate(block, bytes);
}

void* reallocate(void* block, std::size_t bytes, const char* file, int line) {
  void* moved = bytes == 0 ? nullptr : allocate(bytes, file, line);
  if (moved == nullptr && bytes > 0) return nullptr;
  if (moved != nullptr && block != nullptr) {
    std::memcpy(moved, block, std::min(bytes, ::malloc_usable_size(block)));
  }
  release(block, file, line);
  return moved;
}

}  // namespace

Booking::Booking(Memory& memory) {
  if (CRYPTO_set_mem_functions(allocate, reallocate, release) == 0) {
    throw std::runtime_error("cannot count OpenSSL's memory: it is already in use");
  }
  ledger = &memory;
  ledger->fixed += kCodeBytes;
}

Booking::~Booking() {
  ledger = nullptr;
}

}  // namespace miftah::tls
