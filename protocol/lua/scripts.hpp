#pragma once

#include <array>
#include <memory>
#include <string>

#include "protocol/call.hpp"
#include "protocol/lua/shebang.hpp"

namespace miftah {

class Interpreter;

constexpr std::size_t kDigestLength = 40;
using Digest = std::array<char, kDigestLength>;
Digest sha1_hex(std::string_view bytes);

// The command that brought a script. Each has room of its own, so a flood of EVALs displaces no loaded
// script.
enum class Origin { Eval, Load };

// EVAL_RO and EVALSHA_RO let a script only read.
enum class Access { ReadWrite, ReadOnly };

struct Script {
  std::string_view name() const { return {digest.data(), digest.size()}; }

  Digest digest;
  Origin origin;
  std::pmr::string source;
  Writes writes = Writes::Undeclared;
  Slots slots = Slots::Any;
  int function = 0;  // its compiled form in the present interpreter, or 0
};

// The scripts that clients have loaded. When there are too many, the least recently used are forgotten,
// and their clients get NOSCRIPT and load them again.
//
// What takes a Call may throw NoRoom or Stopped, and is undone with the call's attempt.
class Scripts {
 public:
  explicit Scripts(Service& service);
  Scripts(const Scripts&) = delete;
  Scripts& operator=(const Scripts&) = delete;
  ~Scripts();

  Script* find(std::string_view digest);
  // Replies with an error and returns null if the source is refused.
  Script* load(const Call& call, std::string_view source, Origin origin);
  void run(const Call& call, Script& script, Access access, Args keys, Args values);
  void flush(const Call& call);

  // Frees all of Lua's memory. The scripts stay, and are compiled again as they are used.
  void drop_interpreter();

 private:
  struct Cache;

  template <typename Work>
  void with_interpreter(const Work& work);
  std::size_t idle_allowance() const;

  Memory& memory_;
  std::shared_ptr<Cache> cache_;              // a flush leaves the old one with its undo
  std::unique_ptr<Interpreter> interpreter_;  // null until a script needs it
};

}  // namespace miftah
