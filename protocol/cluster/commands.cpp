#include "protocol/commands/commands.hpp"

namespace miftah::commands {

constinit const CommandRows kClusterRows = {};

}  // namespace miftah::commands
