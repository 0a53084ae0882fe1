#include "protocol/commands/commands.hpp"

#include "protocol/diagnosis/diagnosis.hpp"

namespace miftah::commands {
namespace {

void reset_statistics(const Call& call) {
  call.service.diagnosis->reset_statistics();
  call.reply.ok();
}

using enum Effect;
// clang-format off
constexpr auto kRows = std::to_array<CommandSpec>({
  {"config|resetstat", 1, 1, kNoKeys, NoData, reset_statistics, kActsOutside},
});
// clang-format on

}  // namespace

constinit const CommandRows kDiagnosisRows = kRows;

}  // namespace miftah::commands
