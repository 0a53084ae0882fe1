#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <csignal>
#include <random>

#include "test/server/replicas.hpp"
#include "test/support/seed.hpp"

namespace miftah::test {
namespace {

// Stands between a replica and its primary, and passes on only as much as it is told to.
class Relay {
 public:
  explicit Relay(uint16_t primary)
      : primary_port_(primary), listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    socklen_t size = sizeof address_;
    auto* raw = reinterpret_cast<sockaddr*>(&address_);
    REQUIRE((::bind(listener_.get(), raw, size) == 0 && ::listen(listener_.get(), 8) == 0 &&
             ::getsockname(listener_.get(), raw, &size) == 0));
  }

  uint16_t port() const { return ntohs(address_.sin_port); }

  // Cuts any earlier link, and takes the replica's next one.
  void link() {
    replica_.reset();
    replica_.emplace(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    primary_.emplace(primary_port_);
  }
  // Returns early if the primary has nothing to send for a moment.
  void pass(size_t bytes) {
    std::array<pollfd, 2> ends{
        {{.fd = replica_->get(), .events = POLLIN}, {.fd = primary_->fd(), .events = POLLIN}}};
    while (bytes > 0 && ::poll(ends.data(), ends.size(), 100) > 0) {
      if (ends[0].revents != 0) move(ends[0].fd, ends[1].fd, SIZE_MAX);
      if (ends[1].revents != 0) bytes -= move(ends[1].fd, ends[0].fd, bytes);
    }
  }

 private:
  static size_t move(int from, int to, size_t most) {
    std::array<char, 16 * kKiB> bytes;
    const ssize_t got = ::recv(from, bytes.data(), std::min(most, bytes.size()), 0);
    REQUIRE((got > 0 && ::send(to, bytes.data(), got, MSG_NOSIGNAL) == got));
    return got;
  }

  uint16_t primary_port_;
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  Descriptor listener_;
  std::optional<Descriptor> replica_;
  std::optional<Client> primary_;
};

void fill(Client& client, size_t megabytes) {
  client.count_replies(megabytes * 10, "+OK", [](size_t i) {
    return Words{"SET", "filler" + std::to_string(i), std::string(100'000, 'f')};
  });
}

}  // namespace

TEST_CASE("half a copy is never served, promoted or restarted from, and a copy ends under changes") {
  INFO(how_to_repeat());
  std::mt19937 random(seed());
  Connected primary;
  for (size_t round = 0; round < 3; ++round) write_all_types(primary.client, round, 2000);
  // More than the sockets hold, so that the copy of this list is under way for long.
  primary.client.count_replies(12'000, ":", [](size_t i) {
    return Words{"RPUSH", "long", std::to_string(i % 50) + std::string(1000, 'l')};
  });
  Relay relay(primary.server.port());
  const TempDir dir;
  Connected(kept_in(dir)).call({"SET", "old", "1"});
  const Words flags = kept_in(dir) + Words{"--replicaof", address_of(relay.port())};
  std::optional<Connected> replica(flags);

  for (int cut = 0; cut < 4; ++cut) {
    relay.link();
    while (replica->client.info("loading") == "0") relay.pass(300);
    relay.pass(random() % (3 * kMiB));
    CHECK(replica->call({"GET", "old"}) == Starts{"-LOADING"});
    CHECK(replica->call({"REPLICAOF", "NO", "ONE"}) == Starts{"-LOADING"});
    CHECK(replica->client.info("slave_priority") == "0");
    if (cut % 2 == 0) continue;
    replica->server.stop(cut == 1 ? SIGKILL : SIGTERM);
    replica.emplace(flags);
    CHECK(replica->call({"KEYS", "*"}) == "[old]");
  }

  relay.link();
  primary.call({"CONFIG", "SET", "wait-for-replica", "never"});
  for (size_t round = 3; replica->client.info("master_link_status") != "up"; ++round) {
    write_all_types(primary.client, round, 20);
    primary.client.transact({{"LREM", "long", "9", std::to_string(round % 50) + std::string(1000, 'l')},
                             {"LPUSH", "long", "new"},
                             {"MOVE", "long", "1"},
                             {"SELECT", "1"},
                             {"RENAME", "long", "moved"},
                             {"MOVE", "moved", "0"},
                             {"SELECT", "0"},
                             {"RENAME", "moved", "long"}});
    relay.pass(kMiB);
  }
  while (primary.call({"WAIT", "1", "1"}) != ":1") relay.pass(kMiB);
  const Words expected = contents(primary.client);
  CHECK((contents(replica->client) == expected));
  replica->server.stop(SIGKILL);
  CHECK((contents(replica.emplace(flags).client) == expected));
}

TEST_CASE("a full primary stays within its limit while it is copied, and while a replica stalls") {
  Connected primary({"--no-journal", "--maxmemory", "48mb", "--evict", "--wait-for-replica", "never"});
  fill(primary.client, 30);
  CHECK(primary.call({"SET", "large", std::string(9 * kMiB, 'v')}) == "+OK");
  Connected replica(following(primary));
  CHECK(primary.call({"WAIT", "1", "0"}) == ":1");
  CHECK(replica.call({"STRLEN", "large"}) == primary.call({"STRLEN", "large"}));
  replica.server.signal(SIGSTOP);
  fill(primary.client, 80);
  replica.server.signal(SIGCONT);
  CHECK(primary.call({"WAIT", "1", "0"}) == ":1");
  CHECK(replica.call({"DBSIZE"}) == primary.call({"DBSIZE"}));
  if (kResidentMemoryIsMeaningful) CHECK(primary.server.peak_resident_bytes() <= 48 * kMiB);
}

TEST_CASE("a replica with its primary's limit keeps up with a full cache of large values") {
  const Words limited{"--no-journal", "--maxmemory", "32mb", "--evict", "--wait-for-replica", "always"};
  Connected primary(limited);
  Connected replica(following(primary, limited));
  await_counting(primary.client);
  for (const size_t size : {256 * kKiB, kMiB, 4 * kMiB, 300 * kKiB, 7 * kMiB}) {
    const auto write = [&](size_t i) { return Words{"SET", std::to_string(i % 97), std::string(size, 'v')}; };
    const size_t count = 40 * kMiB / size;
    REQUIRE(primary.client.count_replies(count, "+OK", write) == count);
  }
  CHECK(!contains(replica.server.log(), "not following"));
  CHECK(replica.call({"DBSIZE"}) == primary.call({"DBSIZE"}));
  if (kResidentMemoryIsMeaningful) CHECK(replica.server.peak_resident_bytes() <= 32 * kMiB);
}

TEST_CASE("a replica with too small a limit says what it needs, and does not copy in a loop") {
  Connected primary({"--no-journal", "--maxmemory", "64mb", "--wait-for-replica", "never"});
  Connected replica(following(primary, {"--no-journal", "--maxmemory", "16mb"}));
  CHECK(primary.call({"WAIT", "1", "0"}) == ":1");
  fill(primary.client, 20);
  await_log(replica.server, "need a maxmemory of about");
  CHECK(primary.client.info("sync_full") == "1");
  if (kResidentMemoryIsMeaningful) CHECK(replica.server.peak_resident_bytes() <= 16 * kMiB);
  replica.call({"CONFIG", "SET", "maxmemory", "64mb"});
  CHECK(primary.call({"WAIT", "1", "0"}) == ":1");
  CHECK(replica.call({"DBSIZE"}) == ":200");
}

}  // namespace miftah::test
