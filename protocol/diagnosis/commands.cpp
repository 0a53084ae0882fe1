#include "protocol/commands/commands.hpp"

#include "protocol/diagnosis/diagnosis.hpp"
#include "protocol/text.hpp"

namespace miftah::commands {
namespace {

void slow_log_get(const Call& call) {
  constexpr std::int64_t kUsualCount = 10;
  const std::optional<std::int64_t> count = call.args.size() > 2 ? parse_integer(call.args[2]) : kUsualCount;
  if (!count || *count < -1) return call.reply.error("ERR count should be greater than or equal to -1");
  call.service.diagnosis->slow_log.write(call.reply, *count == -1 ? SIZE_MAX : *count);
}

void slow_log_length(const Call& call) {
  call.reply.integer(static_cast<std::int64_t>(call.service.diagnosis->slow_log.size()));
}

void slow_log_reset(const Call& call) {
  call.attempt.when_done([&log = call.service.diagnosis->slow_log] { log.trim(0); });
  call.reply.ok();
}

void monitor(const Call& call) {
  if (!call.may_wait()) return call.reply.error("ERR MONITOR isn't allowed for DENY BLOCKING client");
  call.service.diagnosis->start_monitoring(call.client);
  call.reply.ok();
}

void reset_statistics(const Call& call) {
  call.service.diagnosis->reset_statistics();
  call.reply.ok();
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"slowlog",          1, kMany, kNoKeys, NoData, nullptr, kHasSubcommands},
  {"slowlog|get",      1, 2,     kNoKeys, NoData, slow_log_get},
  {"slowlog|len",      1, 1,     kNoKeys, NoData, slow_log_length},
  {"slowlog|reset",    1, 1,     kNoKeys, NoData, slow_log_reset},
  {"monitor",          0, 0,     kNoKeys, NoData, monitor, kNoScript},
  {"config|resetstat", 1, 1,     kNoKeys, NoData, reset_statistics, kActsOutside},
});
// clang-format on

}  // namespace

constinit const CommandRows kDiagnosisRows = kRows;

}  // namespace miftah::commands
