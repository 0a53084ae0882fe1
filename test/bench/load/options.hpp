#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace miftah::test {

// Echo sends RESP and expects it back, for the floor server.
enum class Dialect { Line, Resp, Memcached, Echo };
enum class Work { Get, Miss, Set, Mix, Resize, Del, Incr, Mget, Mset, Multi, Script };
enum class Order { Uniform, Skewed, Once, Sequential };

constexpr uint32_t kAbsentKey = 99'999'999;  // the last number of eight digits; never written
constexpr size_t kSmallestValue = 9;         // a value starts with a 1 and its key's number

// What is asked of the server. `load --help` describes each field.
struct Requests {
  Dialect dialect = Dialect::Resp;
  Work work = Work::Get;
  Order order = Order::Uniform;
  uint32_t first = 0;
  uint32_t keys = 1;
  size_t size = 32;
  size_t max_size = 0;
  bool counters = false;
  unsigned reads = 50;
  uint64_t ttl = 0;
  uint64_t deadline = 0;
  std::string sha;
  std::vector<std::string> commands;
  uint32_t fields = 1;
  uint32_t numbers = 1;
  bool hits = false;
  bool endless = false;  // the replies to a command never end, as with SUBSCRIBE
  size_t depth = 1;
  uint64_t seed = 1;
};

// Where it is asked, over how many connections and for how long.
struct Options {
  Requests requests;
  Requests listening;  // what the listeners ask
  size_t listeners = 0;
  uint16_t port = 7878;
  std::string socket;
  size_t connections = 50;
  size_t batches = 1;
  bool reconnect = false;
  bool bystander = false;
  double seconds = 1;
  uint64_t count = 0;
  int server_pid = 0;
};

// Exits after --help or a bad flag.
Options parse_options(int argc, char** argv);

}  // namespace miftah::test
