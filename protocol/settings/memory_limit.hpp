#pragma once

// A higher maxmemory is in force at once. Towards a lower one, Memory::limit comes down only as fast as
// memory is freed, so that no request finds the server far over its limit and has to free it all.

#include "protocol/service.hpp"

namespace miftah::settings {

constexpr std::size_t kSmallestLimit = 16 * kMiB;

std::size_t default_memory_limit();
// Throws BadValue if the keys do not fit under the wanted limit, and none may be evicted.
void check_memory_limit(const Service& service, const Settings& wanted);
// Moves the limit as near to the setting as what is in use allows.
void move_memory_limit(Service& service);

bool can_shrink(const Service& service);
// One bounded step.
void shrink(Service& service);

}  // namespace miftah::settings
