#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "test/durability/collection_writer.hpp"
#include "test/durability/workload.hpp"

namespace miftah::test {

// For each key, by database and name: its type, its deadline, its size and a hash of its elements.
using Contents = std::map<std::string, std::string>;
Contents read_collections(const Server& server);

// As Workload, for large collections. The model is a second server, which has no journal and never crashes.
// Each step is followed by a write of its number, so a sound recovery is at that step or at the next.
class CollectionWorkload {
 public:
  using Progress = Workload::Progress;  // of one writer, the first

  explicit CollectionWorkload(uint32_t seed) : writer_(seed) {}

  void connect(const Server& server);
  void send_round();
  // Reads the round's replies, or those that a killed server had sent.
  void collect_round();
  void run_round();
  const Progress& acknowledged() const { return acknowledged_; }

  // Checks that the server holds a whole number of steps, and at least those `promised`. Returns how many.
  size_t check(const Server& server, const Progress& promised);
  // Checks that nothing acknowledged is lost, and carries on from what the server holds.
  void resume(const Server& server);

 private:
  struct Step {
    std::string requests;
    CollectionWriter::Homes homes;  // after it
  };

  size_t last_step() const { return steps_.size() - 1; }
  static void await_receipt(Client& client, size_t step, Progress& progress);
  Contents model_after(size_t step);

  CollectionWriter writer_;
  std::vector<Step> steps_{1};
  std::optional<Client> client_;
  Progress acknowledged_{};
  Connected model_;
  Progress modelled_{};
};

}  // namespace miftah::test
