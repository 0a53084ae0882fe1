#include "test/support/server.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <cctype>
#include <csignal>
#include <exception>
#include <iomanip>
#include <iterator>

namespace miftah::test {
namespace {

Words command_line(const Words& flags) {
  const bool has_port = std::ranges::count(flags, "--port") > 0;
  return Words{server_program()} + flags + (has_port ? Words{} : Words{"--port", "0"});
}

// Zero until the log holds a whole line about a TCP listener.
uint16_t logged_port(const std::string& log) {
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    if (contains(line, "listening on ") && !contains(line, "/") && std::isdigit(line.back()) != 0) {
      return static_cast<uint16_t>(std::stoul(line.substr(line.rfind(':') + 1)));
    }
  }
  return 0;
}

}  // namespace

std::filesystem::path server_program() {
  const char* path = std::getenv("SERVER");
  if (path == nullptr) throw std::runtime_error("set SERVER to the server's path");
  return std::filesystem::absolute(path);
}

Server::Server(const Words& flags, const Words& environment) : Process(command_line(flags), environment) {
  eventually([&] { return !running() || (port_ = logged_port(log())) != 0; });
  if (port_ == 0) throw std::runtime_error("the server did not start:\n" + log());
}

Server::~Server() {
  try {
    if (std::uncaught_exceptions() > 0) {
      MESSAGE("the server's log:\n", log());
    } else if (!stopped_) {
      CHECK_MESSAGE(stop(SIGTERM) == 0, log());
    }
  } catch (const std::exception& error) {
    FAIL_CHECK(std::string(error.what()));
  }
}

int Server::stop(int number) {
  stopped_ = true;
  return Process::stop(number);
}

void await_input(Client& observer, size_t bytes) {
  // Each look adds input of its own.
  REQUIRE(eventually([&] {
    bytes += encode({"INFO"}).size();
    return observer.info_number("total_net_input_bytes") >= bytes;
  }));
}

std::vector<Words> sockets_on(uint16_t port) {
  std::ostringstream suffix;
  suffix << ':' << std::uppercase << std::hex << std::setw(4) << std::setfill('0') << port;
  std::vector<Words> sockets;
  std::istringstream table(read_file("/proc/net/tcp"));
  for (std::string row; std::getline(table, row);) {
    std::istringstream columns(row);
    const Words column{std::istream_iterator<std::string>(columns), {}};
    if (column[1].ends_with(suffix.str()) && column[3] == "01") sockets.push_back(column);
  }
  return sockets;
}

std::string refusal(const Words& flags, const Words& environment) {
  Process server(command_line(flags), environment);
  eventually([&] { return !server.running() || logged_port(server.log()) != 0; });
  std::string log = server.log();
  INFO(log);
  REQUIRE(logged_port(log) == 0);
  CHECK(server.wait() > 0);
  CHECK(occurrences(log, "\n") == 1);
  return log;
}

}  // namespace miftah::test
