#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "test/bench/load/options.hpp"
#include "test/bench/load/reply_reader.hpp"
#include "test/bench/load/workload.hpp"

namespace miftah::test {

using Clock = std::chrono::steady_clock;
using Waits = std::vector<Clock::duration>;

// Keeps batches in flight on one socket, and throws at the first byte that is not the expected one.
class Connection {
 public:
  // `waits` receives the time from the making of each batch to its last reply.
  Connection(const Options& options, int poller, size_t batches, Workload& workload, Waits& waits);
  ~Connection();
  Connection(const Connection&) = delete;  // epoll holds its address
  Connection& operator=(const Connection&) = delete;

  bool idle() const { return answered_ == made_; }
  // How many replies to templates have come.
  uint64_t heard() const { return heard_; }

  // Makes batches until enough are in flight, and sends what the socket takes.
  void send_more();
  void receive(std::span<char> buffer);
  void reconnect();
  // Ends each wait when the kernel got the reply, and not when this busy thread came to read it.
  void time_by_arrival();

 private:
  struct Flight {
    Batch batch;  // its views shrink as bytes go and come
    Clock::time_point started;
  };

  void open();
  // Consumes what belongs to the batch. True once all its replies have come.
  bool take_replies(Batch& batch, std::string_view& got);
  void watch(int operation);
  Flight& flight(size_t number) { return flights_[number % flights_.size()]; }

  const Options& options_;
  int poller_;
  Workload& workload_;
  Waits& waits_;
  std::vector<Flight> flights_;
  ReplyReader reader_{options_.requests.hits};
  size_t made_ = 0;
  size_t sent_ = 0;
  size_t answered_ = 0;
  uint64_t heard_ = 0;
  int fd_ = -1;
  bool blocked_ = false;
  bool stamped_ = false;
};

}  // namespace miftah::test
