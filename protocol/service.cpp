#include "protocol/service.hpp"

#include "protocol/lua/scripts.hpp"

namespace miftah {

Service::Service(Store& the_store, WhenFull when_full) : store(the_store), room(the_store, when_full) {
  room.free_idle = [this] {
    if (scripts_) scripts_->drop_interpreter();
  };
  tick();
  started_at = store.now();
}

Service::~Service() = default;

std::chrono::microseconds Service::tick() {
  const std::chrono::microseconds now = clock();
  store.set_time(now.count() / 1000);
  return now;
}

Scripts& Service::scripts() {
  if (!scripts_) scripts_ = std::make_unique<Scripts>(*this);
  return *scripts_;
}

}  // namespace miftah
