#include "protocol/service.hpp"

#include <spdlog/spdlog.h>

#include "protocol/lua/scripts.hpp"

namespace miftah {

Service::Service(Store& the_store) : store(the_store), budget(the_store) {
  tick();
  started_at = store.now();
}

Service::~Service() = default;

std::chrono::microseconds Service::tick() {
  const std::chrono::microseconds now = wall_time();
  store.set_time(to_millis(now));
  return now;
}

Scripts& Service::scripts() {
  if (!scripts_) scripts_ = std::make_unique<Scripts>(*this);
  return *scripts_;
}

void Service::note_dropped_client(std::string_view action, std::size_t held) {
  ++statistics.evicted_clients;
  log_spent_budget(action, held);
}

void Service::log_spent_budget(std::string_view action, std::size_t held) {
  if (!budget_log_.allows()) return;
  spdlog::warn("client buffers are out of memory: {} that held {} bytes", action, held);
}

}  // namespace miftah
