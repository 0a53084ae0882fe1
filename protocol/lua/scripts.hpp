#pragma once

#include <list>
#include <unordered_map>

#include "protocol/call.hpp"

namespace miftah {

class Interpreter;

constexpr std::size_t kDigestLength = 40;
std::string sha1_hex(std::string_view bytes);

struct Script {
  std::string digest;
  std::string source;
  int function = 0;  // its compiled form in the present interpreter, or 0
};

// The scripts that clients have loaded. When there are too many, the least recently used are forgotten,
// and their clients get NOSCRIPT and load them again.
class Scripts {
 public:
  explicit Scripts(Service& service);
  Scripts(const Scripts&) = delete;
  Scripts& operator=(const Scripts&) = delete;
  ~Scripts();

  Script* find(std::string_view digest);
  // Replies with an error and returns null if the source is refused.
  Script* load(std::string_view source, Reply& reply);
  void run(Script& script, Args keys, Args values, Db db, Reply& reply);
  void flush();

 private:
  bool compile(Script& script, Reply& reply);
  void forget_oldest();
  void replace_interpreter_if_spoiled();

  Service& service_;
  std::unique_ptr<Interpreter> interpreter_;  // null until a script needs it
  std::list<Script> scripts_;                 // most recently used first
  std::unordered_map<std::string_view, std::list<Script>::iterator> by_digest_;
  std::size_t source_bytes_ = 0;
};

}  // namespace miftah
