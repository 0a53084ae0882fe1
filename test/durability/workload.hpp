#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "test/support/server.hpp"

namespace miftah::test {

// Seeded random writes to one database, and the state of that database after each step. A step is a command,
// a transaction or a script, so a sound recovery always finds the state after some step.
class Writer {
 public:
  Writer(size_t number, uint32_t seed) : number_(number), random_(seed) {}

  // The next step as RESP. It ends by echoing a receipt, "receipt WRITER STEP;", which acknowledges it.
  std::string next_step();
  size_t steps() const { return history_.size() - 1; }

  // The last step, no earlier than `earliest`, after which the database was as the server has it now.
  // Fails the test if there is none.
  size_t find_step(const Server& server, size_t earliest) const;
  // Forgets the steps that the server has lost, all of which must come after `earliest`.
  void resume(const Server& server, size_t earliest);

 private:
  struct Entry {
    std::string value;
    int64_t deadline = -1;
    size_t fingerprint = 0;
  };
  using State = std::map<std::string, Entry>;

  static Entry make_entry(std::string value, int64_t deadline = -1);
  static size_t fingerprint(const State& state);
  State read_state(const Server& server) const;
  std::string random_value();
  Words random_command();

  size_t number_;
  std::mt19937 random_;
  State state_;
  std::vector<size_t> history_{0};
};

// Several writers at once, beside keys that never change and that only compaction carries forward.
class Workload {
 public:
  static constexpr size_t kWriters = 3;
  using Progress = std::array<size_t, kWriters>;

  explicit Workload(uint32_t seed);

  static void write_ballast(const Server& server);
  static void check_ballast(const Server& server);
  // Advances `progress` by the receipts in bytes that a server sent.
  static void note_receipts(std::string_view bytes, Progress& progress);

  void connect(const Server& server);
  void send_round();
  // Reads the round's replies, or those that a killed server had sent.
  void collect_round();
  void run_round();
  const Progress& acknowledged() const { return acknowledged_; }

  // Checks that the server holds a whole number of each writer's steps, and at least those `promised`.
  void check(const Server& server, const Progress& promised) const;
  // Checks that nothing acknowledged is lost, and carries on from what the server holds.
  void resume(const Server& server);

 private:
  std::vector<Writer> writers_;
  std::vector<Client> clients_;
  Progress acknowledged_{};
};

// The write that meets a disk fault first loses its connection, and later ones get an error.
bool turns_down(const Server& server, const Words& write);
// The name of each file, and a hash of its contents.
std::map<std::string, size_t> snapshot(const std::filesystem::path& directory);
// In ascending order.
std::vector<std::filesystem::path> journal_files(const std::filesystem::path& directory);

}  // namespace miftah::test
