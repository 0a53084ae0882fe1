#pragma once

#include <optional>
#include <utility>

namespace miftah {

// The answer of a state machine that was asked to make progress: Ready with a value, or Pending.
template <typename T>
class [[nodiscard]] Poll {
 public:
  static Poll ready(T value = T()) { return Poll(std::move(value)); }
  static Poll pending() { return Poll(std::nullopt); }

  bool is_ready() const { return value_.has_value(); }
  // Only when ready.
  const T& value() const { return value_.value(); }

 private:
  explicit Poll(std::optional<T> value) : value_(std::move(value)) {}

  std::optional<T> value_;
};

}  // namespace miftah
