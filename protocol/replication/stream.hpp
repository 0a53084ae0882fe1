#pragma once

#include "protocol/replication/history.hpp"
#include "protocol/service.hpp"
#include "store/replication/backlog.hpp"

namespace miftah {

// Where this server's data stands in the stream of changes that it writes or follows, and that stream's
// latest part. The store's notes keep the place through a restart.
class ChangeStream {
 public:
  explicit ChangeStream(Service& service);

  // The end of the last whole frame.
  std::uint64_t offset() const { return offset_; }
  // False if the data holds some changes past the offset, as a crash can leave it.
  bool is_exact() const { return is_exact_; }
  const History& history() const { return history_; }

  // From now on the store's changes make up the stream.
  void lead();
  void stop_leading();
  // For a primary without replicas that needs the memory. Any that return will need a full copy.
  void let_go();
  bool leads() const { return leads_; }
  void join(History history, std::uint64_t offset);

  // All that is in the backlog is now in the store.
  void end_frame();
  // Before each commit of the journal.
  void note_offset();

  Backlog backlog;

 private:
  Service& service_;
  History history_;
  std::uint64_t offset_ = 0;
  std::uint64_t noted_at_ = 0;  // in the journal's count of bytes
  bool is_exact_;
  bool leads_ = false;
};

}  // namespace miftah
