// Why a line was not run, in words for whoever typed it. This includes a part of Session.

#include "protocol/lines/refusals.hpp"

#include <spdlog/spdlog.h>

#include "protocol/diagnosis/diagnosis.hpp"
#include "protocol/session.hpp"
#include "protocol/text.hpp"

namespace miftah {

std::string not_in_line_protocol(const CommandSpec& spec, std::string_view name) {
  if (!spec.known()) return fmt::format("ERR unknown command '{}'; HELP lists the commands", printable(name));
  return fmt::format("ERR {} is not in the line protocol; use a Redis client", printable(name));
}

void Session::refuse_line(const CommandSpec& spec, Args args, Reply& reply) {
  const std::size_t given = args.size() - 1;
  const bool suits_redis =
      spec.known() && (spec.usage.empty() || (given > spec.min_args && spec.takes(given)));
  if (suits_redis && workspace_.inline_log.allows()) {
    spdlog::warn("refused a plain line that looks like Redis's {}; --inline redis accepts those", spec.name);
  }
  if (!spec.usage.empty() && given == spec.min_args) {
    reply.error(kValueTooLarge);
  } else if (!spec.usage.empty()) {
    reply.error(given < spec.min_args ? "ERR missing argument" : "ERR too many arguments");
  } else if (is_host_header(args[0])) {
    if (workspace_.browser_log.allows())
      spdlog::warn("closed a connection that sent Host:, as a web browser does");
    dismiss("ERR this is not an HTTP server", reply.output());
  } else if (args[0].contains('\0')) {
    reply.error("ERR unknown command with NUL bytes in it; if this is UTF-16, send UTF-8");
  } else {
    reply.error(not_in_line_protocol(spec, args[0]));
  }
  service().diagnosis->note_bad_request(reply, args);
}

}  // namespace miftah
