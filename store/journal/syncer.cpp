#include "store/journal/syncer.hpp"

#include <fcntl.h>
#include <libaio.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>

#include <array>
#include <cstring>

namespace miftah {
namespace {

constexpr int kMaxInFlight = 16;

}  // namespace

Syncer::Syncer(const Directory& directory)
    : directory_(directory), event_(::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  require(static_cast<bool>(event_), "cannot create an eventfd");
  if (const int result = ::io_setup(kMaxInFlight, &context_); result < 0) {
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
  if (with_directory) submit(directory_.descriptor(), false);
  submit_files();
}

// The kernel holds on to a file while it syncs, so any number of them cost one descriptor.
void Syncer::submit_files() {
  for (; next_ < end_ && in_flight_ < kMaxInFlight; ++next_) {
    if (const Descriptor file = directory_.open(next_, O_WRONLY)) {
      submit(file.get(), true);
    } else {
      error_ = errno;
    }
  }
  if (in_flight_ == 0) ::eventfd_write(event(), 1);
}

void Syncer::submit(int descriptor, bool data_only) {
  iocb request{};
  (data_only ? ::io_prep_fdsync : ::io_prep_fsync)(&request, descriptor);
  ::io_set_eventfd(&request, event());
  iocb* requests = &request;
  if (context_ != nullptr && ::io_submit(context_, 1, &requests) == 1) {
    ++in_flight_;
  } else if ((data_only ? ::fdatasync(descriptor) : ::fsync(descriptor)) != 0) {
    error_ = errno;
  }
}

std::optional<int> Syncer::collect() {
  eventfd_t signalled = 0;
  ::eventfd_read(event(), &signalled);
  if (in_flight_ > 0) {
    std::array<io_event, kMaxInFlight> events{};
    timespec no_wait{};
    const int count = ::io_getevents(context_, 0, kMaxInFlight, events.data(), &no_wait);
    for (int i = 0; i < count; ++i, --in_flight_) {
      if (events[i].res != 0) error_ = -static_cast<int>(events[i].res);
    }
  }
  if (next_ < end_) submit_files();
  return in_flight_ == 0 ? std::optional(error_) : std::nullopt;
}

}  // namespace miftah
