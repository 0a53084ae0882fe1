#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace miftah {

// Counts by command and by error code.
class Tally {
 public:
  struct Row {
    std::uint64_t calls = 0;
    std::uint64_t rejected = 0;
    std::uint64_t failed = 0;
    std::chrono::microseconds time{};
  };
  using Errors = std::map<std::string, std::uint64_t, std::less<>>;

  explicit Tally(std::size_t commands) : rows_(commands) {}

  Row& row(std::uint16_t id) {
    if (!std::exchange(rows_[id].is_used, true)) used_.push_back(id);
    return rows_[id].counts;
  }
  void add_error(std::string_view code, std::uint64_t count = 1);
  // These two take time by the rows in use only.
  void add(const Tally& other);
  void clear();

  const Row& operator[](std::uint16_t id) const { return rows_[id].counts; }
  const Errors& errors() const { return errors_; }

 private:
  struct Slot {
    Row counts;
    bool is_used = false;
  };

  std::vector<Slot> rows_;
  std::vector<std::uint16_t> used_;
  Errors errors_;
};

}  // namespace miftah
