#include "protocol/cluster/outbox.hpp"

#include <fmt/format.h>

namespace miftah {

void Outbox::add(const Call& call, HashSlot origin) {
  if (!waiting_.empty() && filling_.size() > allowance())
    return call.attempt.when_done([this] { ++dropped; });
  call.attempt.when_undone(
      [this, size = filling_.size()] { size == 0 ? filling_.release() : filling_.truncate(size); });
  call.attempt.when_done([this] {
    latest_ |= service_.ticket();
    ++filled_count_;
  });

  constexpr std::size_t kFraming = 128;
  const std::string slot = std::to_string(origin);
  filling_.reserve(kFraming + call.args[1].size() + call.args[2].size());
  char* at = put_bytes(filling_.end(), "*5\r\n$7\r\nCLUSTER\r\n$5\r\nRELAY\r\n");
  for (const std::string_view word : {std::string_view(slot), call.args[1], call.args[2]})
    at = put_bytes(put_bytes(fmt::format_to(at, "${}\r\n", word.size()), word), "\r\n");
  filling_.extend_to(at);
}

void Outbox::dispatch(const std::function<void(std::string_view, std::size_t)>& send) {
  if (waiting_.empty()) {
    if (filling_.empty()) return;
    waiting_.swap(filling_);
    waiting_count_ = std::exchange(filled_count_, 0);
    awaited_ = std::exchange(latest_, {});
  }
  const Gate gate = service_.gate(awaited_);
  if (gate == Gate::Wait) return;
  if (gate == Gate::Open) {
    send(waiting_.view(), waiting_count_);
  } else {
    dropped += waiting_count_;
  }
  waiting_.release();
}

}  // namespace miftah
