#pragma once

#include "protocol/call.hpp"

namespace miftah::commands {

// Client libraries branch on this, so it names the Redis whose behaviour they should expect.
constexpr std::string_view kRedisVersion = "7.2.4";

enum class Label { Name, Library, LibraryVersion };

// Whether the text may be shown in CLIENT LIST. If not, replies with an error about `what`.
[[nodiscard]] bool check_label(const Call& call, std::string_view what, std::string_view text);
void set_label(const Call& call, Label label, std::string_view text);

}  // namespace miftah::commands
