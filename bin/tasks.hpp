#pragma once

#include "protocol/service.hpp"
#include "reactor/executor.hpp"

namespace miftah {

// The store offers bounded steps. These tasks decide when to take them, and none ever finishes.
void spawn_store_tasks(Executor& executor, Service& service);

}  // namespace miftah
