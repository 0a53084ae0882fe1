// Clients of every kind at once against a full store whose allocations fail at random, checked by a model.

#include <array>
#include <csignal>
#include <optional>
#include <random>

#include "test/server/limited.hpp"
#include "test/server/model.hpp"
#include "test/support/seed.hpp"
#include "test/support/shim.hpp"

namespace miftah::test {
namespace {

constexpr size_t kClients = 4;
constexpr size_t kSteps = 200;
constexpr size_t kKeys = 150;
// Of a step's requests and replies together. What passes through Lua counts twice, so all of it is promised.
constexpr size_t kMostBytes = kPromised / 2 - kMiB;

// ARGV holds commands, each after its number of words.
constexpr const char* kRelay =
    "local replies, at = {}, 1 while at <= #ARGV do local last = at + ARGV[at] "
    "replies[#replies + 1] = redis.pcall(unpack(ARGV, at + 1, last)) at = last + 1 end return replies";

// Sends random commands, transactions and scripts to a database of its own.
class Actor {
 public:
  Actor(size_t number, bool evicting)
      : model(evicting), number_(number), evicting_(evicting), random_(seed() * kClients + number) {}

  Client connect(const Server& server) const {
    Client client = server.connect();
    REQUIRE(client.call({"SELECT", std::to_string(number_ + 1)}) == "+OK");
    return client;
  }

  void run(const Server& server) {
    std::optional<Client> client;
    for (size_t step = 0; step < kSteps; ++step) {
      INFO("client ", number_, ", step ", step, "; ", how_to_repeat());
      // A refusal may be the last reply on its connection.
      if (!client) client.emplace(connect(server));
      client->pace(number_ == 0 ? 1ms : 0ms);
      if (run_step(*client)) continue;
      ++refusals;
      client.reset();
    }
  }

  Model model;
  size_t refusals = 0;

 private:
  enum class Form { Command, Transaction, Script };

  size_t below(size_t end) { return random_() % end; }
  std::string any_key() { return key(below(1 + below(kKeys))); }

  // It repeats a random number, so that bytes from another value or another place in it show.
  std::string text(size_t size) {
    std::string bytes = std::to_string(random_()) + ';';
    while (bytes.size() < size) bytes.append(bytes, 0, size - bytes.size());
    return bytes;
  }

  std::string any_value(bool small) {
    constexpr std::array<size_t, 9> kLongest = {300,    300,     3000,    3000,     60'000,
                                                60'000, 200'000, 500'000, 5'000'000};
    const size_t most = kLongest[below(small ? 4 : kLongest.size())];
    return text(100 + below(most - 99));
  }

  Words any_command(bool small) {
    const std::string name = any_key();
    switch (below(12)) {
      case 0: return {"GET", name};
      case 1: return {"MGET", name, any_key(), any_key()};
      case 2: return {"DEL", name};
      case 3: return {"GETDEL", name};
      case 4: return {"RENAME", name, any_key()};
      case 5: return {"APPEND", name, any_value(true)};
      // Shorter than any value, so that the reply tells whether the key was still there.
      case 6: return {"SETRANGE", name, "0", text(90)};
      case 7: return {"GETSET", name, any_value(small)};
      case 8: return {"MSET", name, any_value(small), any_key(), any_value(small)};
      case 9: return {"SET", name, any_value(small), "PXAT", std::to_string(7'258'118'400'000 + random_())};
      default: return {"SET", name, any_value(small)};
    }
  }

  // Up to `count` commands, and at least one.
  std::vector<Words> any_commands(size_t count) {
    std::vector<Words> commands;
    Model ahead = model;
    for (size_t bytes = 0; commands.size() < count;) {
      Words command = any_command(count > 10);
      for (const std::string& word : command) bytes += word.size() + 16;
      if (command[0] == "MGET") {
        for (size_t i = 1; i < command.size(); ++i) bytes += ahead.apply({"GET", command[i]}).size();
      } else {
        bytes += ahead.apply(command).size();
      }
      if (bytes > kMostBytes) break;
      commands.push_back(std::move(command));
    }
    return commands.empty() ? any_commands(count) : commands;
  }

  static Reply send(Client& client, Form form, const std::vector<Words>& commands) {
    if (form == Form::Transaction) return client.transact(commands);
    if (form == Form::Command) return client.call_for_reply(commands[0]);
    Words script = {"EVAL", kRelay, "0"};
    for (const Words& command : commands)
      script = std::move(script) + Words{std::to_string(command.size())} + command;
    return client.call_for_reply(script);
  }

  static bool is_refusal(const std::string& reply, Form form) {
    return std::ranges::any_of(std::array{kStoreFull, kBuffersFull}, [&](const char* error) {
      return reply == error || (form == Form::Transaction && reply == aborted(error));
    });
  }

  // False if the step was refused. The model then stays as it was, and so must the server.
  bool run_step(Client& client) {
    const Form form = std::array{Form::Command, Form::Command, Form::Transaction, Form::Script}[below(4)];
    const size_t most = below(16) == 0 ? 1000 : 8;
    const std::vector<Words> commands = any_commands(form == Form::Command ? 1 : 1 + below(most));
    const Reply reply = send(client, form, commands);
    INFO(commands.size(), " commands in form ", form, ", starting with ", commands[0][0], ": ",
         start_of(reply));
    if (!is_refusal(reply.text, form)) {
      model.check(commands, form == Form::Command ? std::vector{reply} : reply.items);
      return true;
    }
    REQUIRE_MESSAGE(!evicting_, "with --evict, all of this size is served");
    if (form == Form::Command) REQUIRE(commands[0][0] != "DEL");
    return false;
  }

  size_t number_;
  bool evicting_;
  std::mt19937 random_;
};

void check_mixed_clients(bool evicting) {
  INFO(how_to_repeat());
  const Shim shim;
  const Words flags = {"--dir", shim.data()};
  Limited live(evicting ? flags + Words{"--evict"} : flags, kLimit, shim.environment());
  // Without eviction this leaves room for some of what the clients write, and not for all.
  live.write(evicting ? kLimit : kLimit / 2, 4000);
  shim.fail_allocations(seed());

  std::vector<Actor> actors;
  while (actors.size() < kClients) actors.emplace_back(actors.size(), evicting);
  at_once(kClients, [&](size_t i) { actors[i].run(live.server); });
  shim.clear(Fault::NoMemory);
  CHECK(shim.failed_allocations() > 20);
  CHECK(live.client.info("evicted_clients") == "0");

  size_t refusals = 0;
  std::vector<Client> clients;
  for (Actor& actor : actors) {
    actor.model.check_all(clients.emplace_back(actor.connect(live.server)));
    refusals += actor.refusals;
  }
  if (!evicting) CHECK(refusals > 0);
  CHECK(refusals < kClients * kSteps * 3 / 4);

  size_t evictions_seen = 0;
  for (size_t i = 0; i < kClients; ++i) {
    actors[i].model.stop_evicting(clients[i]);
    evictions_seen += actors[i].model.evictions_seen();
  }
  CHECK(evictions_seen <= live.client.info_number("evicted_keys"));
  const int64_t ballast = live.client.number({"DBSIZE"});
  if (!evicting) CHECK(ballast == live.next_key);
  live.check_peak();
  live.server.stop(SIGKILL);

  Limited restarted(flags);
  CHECK(restarted.client.number({"DBSIZE"}) == ballast);
  for (Actor& actor : actors) {
    Client client = actor.connect(restarted.server);
    actor.model.check_all(client);
  }
}

}  // namespace

TEST_SUITE_BEGIN("mixed clients");

TEST_CASE("a full cache serves all of its mixed clients, and agrees with the model after a kill") {
  check_mixed_clients(true);
}

TEST_CASE("a full store serves or refuses each step whole, and agrees with the model after a kill") {
  check_mixed_clients(false);
}

TEST_SUITE_END();

}  // namespace miftah::test
