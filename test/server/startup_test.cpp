#include <sys/socket.h>

#include <csignal>

#include "test/support/checks.hpp"
#include "test/support/server.hpp"
#include "test/support/shim.hpp"

namespace miftah::test {
namespace {

namespace fs = std::filesystem;

bool machine_has_ipv6_loopback() {
  return contains(read_file("/proc/net/if_inet6"), "00000000000000000000000000000001");
}

std::string setting(const Server& server, const std::string& name) {
  return server.connect().call_for_reply({"CONFIG", "GET", name}).items.at(1).text;
}

}  // namespace

TEST_SUITE_BEGIN("start-up");

TEST_CASE("--help names every flag, and --version the version that INFO reports") {
  Process help({server_program(), "--help"});
  CHECK(help.wait() == 0);
  for (const char* flag : {"--port", "--bind", "--allow-anonymous", "--unixsocket", "--password-file",
                           "--dir", "--no-journal", "--fsync", "--repair", "--maxmemory", "--evict",
                           "--maxclients", "--script-timeout", "--loglevel", "--version"}) {
    CHECK(help.output() == Has{flag});
  }
  Process version({server_program(), "--version"});
  CHECK(version.wait() == 0);
  CHECK(version.output() == Has{Server().connect().info("miftah_version")});
  CHECK(fs::is_empty(version.working_directory()));
}

TEST_CASE("a bad flag or variable gives one line that names it") {
  for (const Words& flags : std::vector<Words>{{"--frobnicate"},
                                               {"--port", "65536"},
                                               {"--port", "-1"},
                                               {"--port", "http"},
                                               {"--fsync", "never"},
                                               {"--loglevel", "loud"},
                                               {"--maxclients", "0"},
                                               {"--maxclients", "-5"},
                                               {"--maxmemory", "lots"},
                                               {"--maxmemory", "15mb"},
                                               {"--maxmemory", "-1gb"},
                                               {"--maxmemory", "99999999999999gb"},
                                               {"--script-timeout", "-1"},
                                               {"--script-timeout", "soon"},
                                               {"--password", "secret"}}) {
    CHECK(refusal(flags) == Has{flags[0]});
  }
  CHECK(refusal({}, {"MIFTAH_FSYNC=never"}) == Has{"never"});
  CHECK(refusal({"--no-journal", "--bind", "127.0.0.256"}) == Has{"127.0.0.256"});
}

TEST_CASE("an unusable directory, password file or socket path gives one line that names it") {
  const TempDir scratch;
  const std::string file = scratch.path() / "file";
  write_file(file, "");
  CHECK(refusal({"--dir", file}) == Has{file});
  CHECK(refusal({"--dir", file + "/below"}) == Has{file});
  CHECK(refusal({"--password-file", file + "-absent"}) == Has{file});
  CHECK(refusal({"--password-file", file}) == Has{file});
  CHECK(refusal({"--no-journal", "--unixsocket", file}) == Has{file});
  CHECK(refusal({"--no-journal", "--unixsocket", file + std::string(200, 'x')}) == Has{"path is longer"});
  CHECK(fs::is_regular_file(file));
}

TEST_CASE("sizes take units in any letter case, all powers of 1024") {
  for (const char* size : {"1073741824", "1048576k", "1048576KB", "1024m", "1024Mb", "1G", "1gb"}) {
    CHECK(setting(Server({"--no-journal", "--maxmemory", size}), "maxmemory") == "1073741824");
  }
}

TEST_CASE("each flag has an environment variable, and the flag wins") {
  const TempDir scratch;
  const Server server(
      {"--maxclients", "7"},
      {"MIFTAH_MAXCLIENTS=9", "MIFTAH_MAXMEMORY=32mb", "MIFTAH_FSYNC=always", "MIFTAH_EVICT=1",
       "MIFTAH_BIND=127.0.0.1", "MIFTAH_DIR=" + (scratch.path() / "data").string(),
       "MIFTAH_UNIXSOCKET=" + (scratch.path() / "socket").string()});
  CHECK(setting(server, "maxclients") == "7");
  CHECK(setting(server, "maxmemory") == "33554432");
  CHECK(setting(server, "maxmemory-policy") == Starts{"allkeys-"});
  CHECK(Client(scratch.path() / "socket").info("journal_fsync") == "always");
  CHECK(fs::exists(scratch.path() / "data" / "0000000001.journal"));
  CHECK(occurrences(server.log(), "listening on") == 2);

  CHECK(Server({}, {"MIFTAH_NO_JOURNAL=1"}).connect().info("journal_enabled") == "0");
  Process same_port({server_program()}, {"MIFTAH_PORT=" + std::to_string(server.port())});
  CHECK(same_port.wait() > 0);
  CHECK(same_port.log() == Has{std::to_string(server.port())});
}

TEST_CASE("by default the journal is on, in a directory private to its owner, and nothing is evicted") {
  const Server server(Words{});
  CHECK(fs::status(server.working_directory() / "miftah-data").permissions() == fs::perms::owner_all);
  CHECK(server.connect().info("journal_enabled") == "1");
  CHECK(server.connect().info("journal_fsync") == "everysec");
  CHECK(setting(server, "maxmemory-policy") == "noeviction");
  CHECK(setting(server, "databases") == "16");
  CHECK(server.connect().call({"CONFIG", "GET", "no-such-setting"}) == "[]");
}

TEST_CASE("with --no-journal no file is touched") {
  Server server({"--no-journal", "--dir", "data"});
  CHECK(server.connect().ask("SET k v") == "OK");
  CHECK(server.stop(SIGTERM) == 0);
  CHECK(fs::is_empty(server.working_directory()));
}

TEST_CASE("the server raises its soft descriptor limit, and sizes --maxclients by the hard one") {
  rlimit inherited{};
  checked(::getrlimit(RLIMIT_NOFILE, &inherited), "getrlimit");
  const rlimit low{.rlim_cur = 64, .rlim_max = inherited.rlim_max};
  checked(::setrlimit(RLIMIT_NOFILE, &low), "setrlimit");
  const Server server;
  checked(::setrlimit(RLIMIT_NOFILE, &inherited), "setrlimit");

  CHECK(setting(server, "maxclients") == std::to_string(inherited.rlim_max - 32));
  std::vector<Client> clients;
  while (clients.size() < 200) clients.push_back(server.connect());
  for (Client& client : clients) REQUIRE(client.ask("PING") == "VALUE PONG");
}

TEST_CASE("the default memory limit is three quarters of the container's") {
  const Shim shim;
  const fs::path cgroup = shim.fake_cgroup();
  fs::create_directories(cgroup / "memory");
  write_file(cgroup / "memory.max", "268435456\n");
  write_file(cgroup / "memory" / "memory.limit_in_bytes", "268435456\n");
  CHECK(Server({"--no-journal"}, shim.environment()).connect().info_number("maxmemory") == 192 * kMiB);

  write_file(cgroup / "memory.max", "max\n");
  write_file(cgroup / "memory.high", "268435456\n");  // in version 2 only
  CHECK(Server({"--no-journal"}, shim.environment()).connect().info_number("maxmemory") == 192 * kMiB);

  write_file(cgroup / "memory.high", "max\n");
  write_file(cgroup / "memory" / "memory.limit_in_bytes", "9223372036854771712\n");
  const auto machine = static_cast<double>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  const size_t unconfined = Server({"--no-journal"}, shim.environment()).connect().info_number("maxmemory");
  CHECK(static_cast<double>(unconfined) == doctest::Approx(0.75 * machine).epsilon(0.01));
}

TEST_CASE("SIGINT and SIGTERM stop the server cleanly, and its port is free at once") {
  for (const int signal : {SIGINT, SIGTERM}) {
    Server server;
    Client client = server.connect();
    REQUIRE(client.ask("PING") == "VALUE PONG");
    CHECK(server.stop(signal) == 0);
    CHECK(client.read_to_end().empty());
    const Server successor({"--no-journal", "--port", std::to_string(server.port())});
    CHECK(successor.connect().ask("PING") == "VALUE PONG");
  }
}

TEST_CASE("SIGHUP drops nobody") {
  Connected connected;
  connected.server.signal(SIGHUP);
  CHECK(eventually([&] { return contains(connected.server.log(), "SIGHUP"); }));
  CHECK(connected.call({"PING"}) == "+PONG");
}

TEST_CASE("a mistyped variable is refused by name, but the port that Kubernetes sets is no setting") {
  CHECK(refusal({}, {"MIFTAH_FSYNC=allways"}) == Has{"MIFTAH_FSYNC is set"});
  // It gets as far as the next variable, and so never listens on the default port.
  Process server({server_program(), "--no-journal"},
                 {"MIFTAH_PORT=tcp://127.0.0.1:7878", "MIFTAH_LOGLEVEL=loud"});
  CHECK(server.wait() == 1);
  CHECK(server.log() == Has{"MIFTAH_LOGLEVEL is set"});
}

TEST_CASE("address space follows the data, and running out of it is an OOM reply") {
  if (!kResidentMemoryIsMeaningful) return;
  Connected connected;
  connected.server.set_soft_limit(RLIMIT_AS, 400 * kMiB);
  for (size_t db = 0; db < 16; ++db) {
    REQUIRE(connected.call({"SELECT", std::to_string(db)}) == "+OK");
    const auto set = [](size_t i) { return Words{"SET", key(i), std::string(i * 4, 'v')}; };
    REQUIRE(connected.client.count_replies(500, "+OK", set) == 500);
  }
  CHECK(connected.call({"EVAL", "return 1", "0"}) == ":1");
  std::string reply = "+OK";
  size_t stored = 0;
  for (; reply == "+OK"; ++stored)
    reply = connected.call({"SET", "big" + key(stored), std::string(7 * kMiB, 'v')});
  CHECK(reply == Starts{"-OOM "});
  CHECK(stored > 30);
  CHECK(connected.call({"SETRANGE", "more", "60000000", "x"}) ==
        Starts{"-OOM the system has no more memory"});
  CHECK(connected.call({"DEL", "big" + key(0)}) == ":1");
}

TEST_CASE("a port in use gives one line that names it") {
  const Server first;
  const std::string port = std::to_string(first.port());
  const std::string line = refusal({"--no-journal", "--port", port});
  CHECK(line == Has{port});
  CHECK(line == Has{"in use"});
}

TEST_CASE("both loopback addresses serve one store" * doctest::skip(!machine_has_ipv6_loopback())) {
  const Server server;
  CHECK(Client(server.port(), Client::Loopback::V6).ask("SET k v") == "OK");
  CHECK(server.connect().ask("GET k") == "VALUE v");
  CHECK(server.log() == Has{"listening on [::1]:" + std::to_string(server.port())});
}

TEST_CASE("the server refuses to start when only ::1 is taken" *
          doctest::skip(!machine_has_ipv6_loopback())) {
  const Server first({"--no-journal", "--bind", "::1"});
  CHECK(occurrences(first.log(), "listening on") == 1);
  CHECK(refusal({"--no-journal", "--port", std::to_string(first.port())}) == Has{"in use"});
}

TEST_CASE("a machine without IPv6 is served on IPv4, unless ::1 was asked for") {
  const Shim shim;
  shim.inject(Fault::NoIpv6);
  const Server server({"--no-journal"}, shim.environment());
  CHECK(server.connect().ask("PING") == "VALUE PONG");
  CHECK(occurrences(server.log(), "listening on") == 1);
  CHECK(refusal({"--no-journal", "--bind", "::1"}, shim.environment()) == Has{"::1"});
}

TEST_CASE("listening beyond loopback needs a password or --allow-anonymous") {
  const Words everywhere = {"--no-journal", "--bind", "0.0.0.0"};
  CHECK(refusal(everywhere) == Has{"--allow-anonymous"});
  CHECK(refusal({"--no-journal"}, {"MIFTAH_PASSWORD="}) == Has{"MIFTAH_PASSWORD is empty"});
  CHECK(refusal({"--no-journal", "--bind", "127.0.0.1", "--bind", "::"}) == Has{"--allow-anonymous"});
  CHECK(Server(everywhere, {"MIFTAH_PASSWORD=secret"}).connect().ask("AUTH secret") == "OK");
  CHECK(Server(everywhere + Words{"--allow-anonymous"}).connect().ask("PING") == "VALUE PONG");

  const Server two({"--no-journal", "--bind", "127.0.0.1", "--bind", "127.0.0.2"});
  CHECK(two.connect().ask("PING") == "VALUE PONG");
  CHECK(two.log() == Has{"listening on 127.0.0.2:"});
}

TEST_CASE("a Unix socket serves both dialects, is not stolen, and is reused after a kill") {
  const TempDir scratch;
  const fs::path socket = scratch.path() / "socket";
  const Words flags = {"--no-journal", "--unixsocket", socket};
  Server first(flags);
  CHECK(Client(socket).ask("SET k v") == "OK");
  CHECK(first.log() == Has{"listening on " + socket.string()});
  CHECK(refusal(flags) == Has{socket});
  CHECK(Client(socket).call({"GET", "k"}) == "v");

  first.stop(SIGKILL);
  Server second(flags);
  CHECK(Client(socket).ask("GET k") == "NOT_FOUND");
  CHECK(second.stop(SIGTERM) == 0);
  CHECK_FALSE(fs::exists(socket));
}

TEST_CASE("countdown reports its tasks in order of completion") {
  const std::string program = server_program().parent_path() / "countdown";
  Process countdown({program, "5", "2", "9", "0"});
  CHECK(countdown.wait() == 0);
  CHECK(countdown.output() ==
        "countdown 0 finished\ncountdown 2 finished\ncountdown 5 finished\ncountdown 9 finished\n");
  for (const char* count : {"soon", "-1", "3x"}) CHECK(Process({program, count}).wait() > 0);
}

TEST_CASE("a setting that is bad, or at odds with another, is refused by the name that it was given") {
  CHECK(refusal({"--no-journal"}, {"MIFTAH_MAXMEMORY=lots"}) == Has{"MIFTAH_MAXMEMORY"});
  CHECK(refusal({"--no-journal", "--fsync", "always"}) == Has{"--no-journal"});
  CHECK(refusal({"--repair", "--dir", "."}) == Has{"holds no journal"});
}

TEST_SUITE_END();

}  // namespace miftah::test
