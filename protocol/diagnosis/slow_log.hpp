#pragma once

#include <deque>

#include "protocol/call.hpp"

namespace miftah {

// The latest commands that took long, newest first.
class SlowLog {
 public:
  explicit SlowLog(Service& service) : service_(service) {}

  bool is_slow(std::chrono::microseconds time) const {
    const std::chrono::microseconds threshold = service_.settings.slow_threshold;
    return threshold.count() >= 0 && time >= threshold;
  }
  void add(const Client& client, const CommandSpec& spec, Args args, std::chrono::microseconds time);
  void write(Reply& reply, std::size_t count) const;
  std::size_t size() const { return entries_.size(); }
  // Drops the oldest, down to this many and to the log's share of the memory.
  void trim(std::size_t length);

  std::int64_t next_id() const { return next_id_; }
  // Takes back the entries from this one on.
  void rewind(std::int64_t id);

 private:
  struct Entry {
    std::size_t bytes() const;

    std::int64_t id;
    std::chrono::seconds ended_at;
    std::chrono::microseconds time;
    std::vector<std::string> words;
    std::string address;
    std::string client_name;
  };

  void book(std::size_t bytes);

  Service& service_;
  std::deque<Entry> entries_;
  std::size_t bytes_ = 0;
  std::int64_t next_id_ = 0;
};

}  // namespace miftah
