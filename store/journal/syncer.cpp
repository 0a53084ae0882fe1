#include "store/journal/syncer.hpp"

#include <spdlog/spdlog.h>
#include <sys/eventfd.h>

#include <cstring>
#include <span>

namespace miftah {
namespace {

constexpr int kMaxInBatch = 64;
constexpr int kMaxEvents = 3 * kMaxInBatch;

}  // namespace

Syncer::Syncer(const Directory& directory)
    : directory_(directory), event_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  require(static_cast<bool>(event_), "cannot create an eventfd");
  if (const int result = ::io_setup(kMaxEvents, &context_); result < 0) {
    spdlog::warn("no native AIO ({}): clients will wait while the journal syncs", std::strerror(-result));
  }
}

Syncer::~Syncer() {
  if (context_ != nullptr) ::io_destroy(context_);
}

void Syncer::start(bool with_directory) {
  if (with_directory && directory_.can_sync()) sync(directory_.descriptor(), false);
  awaited_ = std::exchange(adding_, &syncs_[adding_ == syncs_.data() ? 1 : 0]);
  if (awaited_->in_flight == 0) ::eventfd_write(event(), 1);
}

void Syncer::sync(int descriptor, bool data_only) {
  if (submit(*adding_, descriptor, data_only)) return;
  if ((data_only ? ::fdatasync(descriptor) : ::fsync(descriptor)) != 0) error_ = errno;
}

void Syncer::release(Descriptor removed) {
  if (removed) submit(releases_, removed.get(), true);
}

// The kernel holds on to a file while it syncs, so any number of them cost no descriptor.
bool Syncer::submit(Batch& batch, int descriptor, bool data_only) {
  iocb* request = &batch.request;
  (data_only ? ::io_prep_fdsync : ::io_prep_fsync)(request, descriptor);
  ::io_set_eventfd(request, event());
  if (context_ == nullptr || batch.in_flight == kMaxInBatch || ::io_submit(context_, 1, &request) != 1)
    return false;
  ++batch.in_flight;
  return true;
}

std::optional<int> Syncer::collect() {
  eventfd_t signalled = 0;
  ::eventfd_read(event(), &signalled);
  std::array<io_event, kMaxEvents> events{};
  timespec no_wait{};
  const int count =
      context_ == nullptr ? 0 : ::io_getevents(context_, 0, kMaxEvents, events.data(), &no_wait);
  for (const io_event& finished : std::span(events).first(std::max(count, 0))) {
    for (Batch* batch : {syncs_.data(), &syncs_[1], &releases_}) {
      if (finished.obj == &batch->request) --batch->in_flight;
    }
    if (finished.obj != &releases_.request && finished.res != 0) error_ = -static_cast<int>(finished.res);
  }
  if (awaited_ == nullptr || awaited_->in_flight > 0) return std::nullopt;
  awaited_ = nullptr;
  return std::exchange(error_, 0);
}

}  // namespace miftah
