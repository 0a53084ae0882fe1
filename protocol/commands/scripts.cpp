#include "protocol/lua/scripts.hpp"

#include "protocol/commands/commands.hpp"

namespace miftah::commands {

void script_load(const Call& call) {
  if (const Script* script = call.service.scripts().load(call.args[2], call.reply)) {
    call.reply.text(script->digest);
  }
}

void script_exists(const Call& call) {
  call.reply.array(call.args.size() - 2);
  for (const std::string_view digest : call.args.subspan(2)) {
    call.reply.integer(call.service.scripts().find(digest) != nullptr ? 1 : 0);
  }
}

void script_flush(const Call& call) {
  if (!is_flush_mode(call.args.subspan(2))) {
    return call.reply.error("ERR SCRIPT FLUSH only support SYNC|ASYNC option");
  }
  call.service.scripts().flush();
  call.reply.ok();
}

void eval(const Call& call) {
  constexpr std::string_view kNoSuchScript = "NOSCRIPT No matching script.";
  const bool by_digest = call.spec.command == Command::EvalSha;
  if (by_digest && call.args[1].size() != kDigestLength) return call.reply.error(kNoSuchScript);
  const std::optional<std::int64_t> keys = call.integer(2);
  if (!keys) return;
  const Args rest = call.args.subspan(3);
  if (*keys < 0) return call.reply.error("ERR Number of keys can't be negative");
  if (*keys > std::ssize(rest)) {
    return call.reply.error("ERR Number of keys can't be greater than number of args");
  }

  Scripts& scripts = call.service.scripts();
  if (Script* script = by_digest ? scripts.find(call.args[1]) : scripts.load(call.args[1], call.reply)) {
    scripts.run(*script, rest.first(*keys), rest.subspan(*keys), call.client.db, call.reply);
  } else if (by_digest) {
    call.reply.error(kNoSuchScript);
  }
}

}  // namespace miftah::commands
