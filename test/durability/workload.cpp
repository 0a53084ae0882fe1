#include "test/durability/workload.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <ranges>

#include "test/support/seed.hpp"

namespace miftah::test {
namespace {

constexpr size_t kKeys = 24;
constexpr size_t kStepsPerRound = 8;
constexpr size_t kBallastKeys = 4000;
constexpr size_t kBallastWriter = Workload::kWriters;
constexpr int64_t kYear2200 = 7'258'118'400'000;

std::string ballast_value(size_t number) {
  return key(number) + std::string(500, 'b');
}

// Database 0 is left to the test itself.
Client connect_as(size_t writer, const Server& server) {
  Client client = server.connect();
  REQUIRE(client.call({"SELECT", std::to_string(writer + 1)}) == "+OK");
  return client;
}

}  // namespace

Writer::Entry Writer::make_entry(std::string value, int64_t deadline) {
  const size_t fingerprint = std::hash<std::string>()(value) + deadline;
  return {.value = std::move(value), .deadline = deadline, .fingerprint = fingerprint};
}

size_t Writer::fingerprint(const State& state) {
  size_t sum = 0;
  for (const auto& [name, entry] : state) {
    sum += std::hash<std::string>()(name + std::to_string(entry.fingerprint));
  }
  return sum;
}

std::string Writer::random_value() {
  // Mostly small; now and then larger than any buffer or piece of a frame.
  const size_t most = random_() % 500 == 0 ? 2 * kMiB : size_t{32} << random_() % 12;
  const size_t size = random_() % most;
  return std::to_string(random_()) + std::string(size, static_cast<char>('a' + random_() % 26));
}

Words Writer::random_command() {
  const std::string name = key(random_() % kKeys);
  const std::string other = key(random_() % kKeys);
  const std::string value = random_value();
  const int64_t deadline = kYear2200 + static_cast<int64_t>(random_());
  const Entry old = state_.contains(name) ? state_[name] : Entry{};
  const bool exists = !old.value.empty();

  switch (random_() % 10) {
    case 0:
    case 1: state_[name] = make_entry(old.value + value, old.deadline); return {"APPEND", name, value};
    case 2: {
      const size_t offset = random_() % (old.value.size() + 10);
      std::string patched = old.value;
      patched.resize(std::max(patched.size(), offset + value.size()));
      state_[name] = make_entry(patched.replace(offset, value.size(), value), old.deadline);
      return {"SETRANGE", name, std::to_string(offset), value};
    }
    case 3:
      if (!exists) break;
      state_.erase(name);
      state_[other] = old;
      return {"RENAME", name, other};
    case 4:
      if (!exists) break;
      state_[name] = make_entry(old.value, old.deadline < 0 ? deadline : -1);
      return old.deadline < 0 ? Words{"PEXPIREAT", name, std::to_string(deadline)} : Words{"PERSIST", name};
    case 5:
      if (random_() % 30 == 0) {
        state_.clear();
        return {"FLUSHDB"};
      }
      state_.erase(name);
      return {"DEL", name};
    case 6: state_[name] = state_[other] = make_entry(value); return {"MSET", name, value, other, value};
    case 7:
      state_[name] = make_entry(value, deadline);
      return {"SET", name, value, "PXAT", std::to_string(deadline)};
    default: break;
  }
  state_[name] = make_entry(value);
  return {"SET", name, value};
}

std::string Writer::next_step() {
  std::string requests;
  switch (random_() % 6) {
    case 0:
      requests = encode({"MULTI"});
      for (int i = 0; i < 4; ++i) requests += encode(random_command());
      requests += encode({"EXEC"});
      break;
    case 1: {
      const Words first = random_command();
      const std::string split = std::to_string(first.size());
      const std::string script =
          "redis.call(unpack(ARGV, 1, " + split + ")) redis.call(unpack(ARGV, 1 + " + split + "))";
      requests = encode(Words{"EVAL", script, "0"} + first + random_command());
      break;
    }
    default: requests = encode(random_command());
  }
  history_.push_back(fingerprint(state_));
  return requests +
         encode({"ECHO", "receipt " + std::to_string(number_) + ' ' + std::to_string(steps()) + ';'});
}

Writer::State Writer::read_state(const Server& server) const {
  Client client = connect_as(number_, server);
  State state;
  for (const Reply& name : client.call_for_reply({"KEYS", "*"}).items) {
    state[name.text] = make_entry(client.call({"GET", name.text}), client.number({"PEXPIRETIME", name.text}));
  }
  return state;
}

size_t Writer::find_step(const Server& server, size_t earliest) const {
  const size_t found = fingerprint(read_state(server));
  const auto match = std::ranges::find(std::views::reverse(history_), found);
  INFO("writer ", number_, ", after ", steps(), " steps; the server's log:\n", server.log());
  REQUIRE_MESSAGE((match != history_.rend()), "the database never was in this state");
  const size_t step = history_.rend() - match - 1;
  REQUIRE_MESSAGE(step >= earliest, "promised writes are lost");
  return step;
}

void Writer::resume(const Server& server, size_t earliest) {
  history_.resize(find_step(server, earliest) + 1);
  state_ = read_state(server);
}

Workload::Workload(uint32_t seed) {
  for (uint32_t i = 0; i < kWriters; ++i) writers_.emplace_back(i, seed * 16 + i);
}

void Workload::write_ballast(const Server& server) {
  const auto set = [](size_t i) { return Words{"SET", key(i), ballast_value(i)}; };
  REQUIRE(connect_as(kBallastWriter, server).count_replies(kBallastKeys, "+OK", set) == kBallastKeys);
}

void Workload::check_ballast(const Server& server) {
  Words request = {"MGET"};
  for (size_t i = 0; i < kBallastKeys; ++i) request.push_back(key(i));
  const Reply values = connect_as(kBallastWriter, server).call_for_reply(request);
  size_t intact = 0;
  for (size_t i = 0; i < kBallastKeys; ++i) intact += values.items.at(i).text == ballast_value(i) ? 1 : 0;
  REQUIRE(intact == kBallastKeys);
}

void Workload::note_receipts(std::string_view bytes, Progress& progress) {
  constexpr std::string_view kReceipt = "receipt ";
  for (size_t at = bytes.find(kReceipt); at != std::string_view::npos; at = bytes.find(kReceipt, at + 1)) {
    std::istringstream fields(std::string(bytes.substr(at + kReceipt.size(), 32)));
    size_t writer = 0;
    size_t step = 0;
    if (fields >> writer >> step && fields.get() == ';') progress.at(writer) = step;
  }
}

void Workload::connect(const Server& server) {
  clients_.clear();
  for (size_t i = 0; i < kWriters; ++i) clients_.push_back(connect_as(i, server));
}

void Workload::send_round() {
  // Made first and sent together, so that the server has all of the round before it at once.
  std::array<std::string, kWriters> requests;
  for (size_t i = 0; i < kWriters * kStepsPerRound; ++i) {
    requests[i % kWriters] += writers_[i % kWriters].next_step();
  }
  for (size_t i = 0; i < kWriters; ++i) clients_[i].try_send(requests[i]);
}

void Workload::collect_round() {
  for (size_t i = 0; i < kWriters; ++i) {
    try {
      while (acknowledged_[i] < writers_[i].steps()) {
        const std::string reply = clients_[i].read_reply().text;
        if (contains(reply, "-")) FAIL("a step was refused: ", reply, "; ", how_to_repeat());
        note_receipts(reply, acknowledged_);
      }
    } catch (const Disconnected&) {
      continue;
    }
  }
}

void Workload::run_round() {
  send_round();
  collect_round();
  for (size_t i = 0; i < kWriters; ++i) REQUIRE(acknowledged_[i] == writers_[i].steps());
}

void Workload::check(const Server& server, const Progress& promised) const {
  for (size_t i = 0; i < kWriters; ++i) writers_[i].find_step(server, promised[i]);
}

void Workload::resume(const Server& server) {
  for (size_t i = 0; i < kWriters; ++i) {
    writers_[i].resume(server, acknowledged_[i]);
    acknowledged_[i] = writers_[i].steps();
  }
  connect(server);
}

bool turns_down(const Server& server, const Words& write) {
  try {
    return server.connect().call(write).starts_with("-MISCONF");
  } catch (const Disconnected&) {
    return true;
  }
}

std::map<std::string, size_t> snapshot(const std::filesystem::path& directory) {
  std::map<std::string, size_t> files;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().filename() == "lock") continue;
    files[entry.path().filename()] = std::hash<std::string>()(read_file(entry.path()));
  }
  return files;
}

std::vector<std::filesystem::path> journal_files(const std::filesystem::path& directory) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (entry.path().extension() == ".journal") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace miftah::test
