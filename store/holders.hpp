#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace miftah {

// A client that holds no more than this is never refused or dropped for it.
constexpr std::size_t kTrivialHolding = 1024;

// A client with more than that in its buffers.
struct Holder {
  std::size_t bytes;
  bool asking;     // it is being served, so it can be refused but not dropped
  bool uploading;  // what it holds is on its way into the store, or about to be run
  std::function<bool()> is_silent;
  std::function<void()> drop;
};

enum class Victims { NotUploading, Anyone };

struct Memory;

// Who holds the buffers at one moment.
class Holders {
 public:
  explicit Holders(const Memory& memory);

  std::size_t askers_bytes() const;
  std::size_t upload_bytes(bool asker_writes) const;
  // Each drops the one that holds most, and says whether there was one. Silent clients are left alone until
  // together they hold a sixteenth of the limit.
  bool drop_largest(Victims victims, std::size_t above) const;
  bool drop_silent(Victims victims) const;

 private:
  std::vector<Holder> all_;
  std::size_t most_silent_bytes_;
};

}  // namespace miftah
