#include "store/journal/syncer.hpp"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>

#include <array>
#include <cstring>
#include <span>

namespace miftah {
namespace {

constexpr int kMaxInFlight = 16;
constexpr int kMaxReleases = 16;
constexpr int kMaxEvents = kMaxInFlight + kMaxReleases;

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

void Syncer::start(FileNumber first, FileNumber end, bool with_directory) {
  next_ = first;
  end_ = end;
  error_ = 0;
  if (with_directory) sync(directory_.descriptor(), false);
  submit_files();
}

// The kernel holds on to a file while it syncs, so any number of them cost one descriptor.
void Syncer::submit_files() {
  for (; next_ < end_ && in_flight_ < kMaxInFlight; ++next_) {
    if (const Descriptor file = directory_.open(next_, O_WRONLY)) {
      sync(file.get(), true);
    } else {
      error_ = errno;
    }
  }
  if (in_flight_ == 0) ::eventfd_write(event(), 1);
}

void Syncer::sync(int descriptor, bool data_only) {
  if (iocb request{}; submit(request, descriptor, data_only)) {
    ++in_flight_;
  } else if ((data_only ? ::fdatasync(descriptor) : ::fsync(descriptor)) != 0) {
    error_ = errno;
  }
}

void Syncer::release(Descriptor removed) {
  if (removed && releases_ < kMaxReleases && submit(release_request_, removed.get(), true)) ++releases_;
}

bool Syncer::submit(iocb& request, int descriptor, bool data_only) {
  (data_only ? ::io_prep_fdsync : ::io_prep_fsync)(&request, descriptor);
  ::io_set_eventfd(&request, event());
  iocb* requests = &request;
  return context_ != nullptr && ::io_submit(context_, 1, &requests) == 1;
}

std::optional<int> Syncer::collect() {
  eventfd_t signalled = 0;
  ::eventfd_read(event(), &signalled);
  std::array<io_event, kMaxEvents> events{};
  timespec no_wait{};
  const int count =
      context_ == nullptr ? 0 : ::io_getevents(context_, 0, kMaxEvents, events.data(), &no_wait);
  for (const io_event& finished : std::span(events).first(std::max(count, 0))) {
    const bool is_release = finished.obj == &release_request_;
    --(is_release ? releases_ : in_flight_);
    if (!is_release && finished.res != 0) error_ = -static_cast<int>(finished.res);
  }
  if (next_ < end_) submit_files();
  return in_flight_ == 0 ? std::optional(error_) : std::nullopt;
}

}  // namespace miftah
