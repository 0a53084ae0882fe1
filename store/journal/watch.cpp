#include "store/journal/watch.hpp"

#include <spdlog/spdlog.h>
#include <sys/epoll.h>
#include <sys/inotify.h>

#include <array>

#include "store/bytes.hpp"

namespace miftah {

Watch::Watch(const Directory& directory, int other_event)
    : inotify_(::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)), either_(::epoll_create1(EPOLL_CLOEXEC)) {
  for (const int descriptor : {other_event, inotify_.get()}) {
    epoll_event readable{.events = EPOLLIN};
    require(descriptor < 0 || ::epoll_ctl(event(), EPOLL_CTL_ADD, descriptor, &readable) == 0,
            "cannot set up epoll");
  }
  follow(directory);
  if (!following_) spdlog::warn("no inotify: a deleted journal file will be noticed only at the next sync");
}

void Watch::follow(const Directory& directory) {
  following_ =
      ::inotify_add_watch(inotify_.get(), directory.path().c_str(), IN_DELETE | IN_MOVE | IN_MOVE_SELF) >= 0;
}

bool Watch::take_removals(FileNumber first) {
  bool suspect = !following_;
  std::array<char, 4 * kKiB> events;
  for (ssize_t size = 0; (size = ::read(inotify_.get(), events.data(), events.size())) > 0;) {
    for (const char* at = events.data(); at < events.data() + size;) {
      const char* name = at + sizeof(inotify_event);
      const auto name_size = load<std::uint32_t>(at + offsetof(inotify_event, len));
      // An event without a name says that events were lost, or that the watch has ended.
      suspect |= name_size == 0 || Directory::number_of(name) >= first ||
                 std::string_view(name) == Directory::kLockName;
      at = name + name_size;
    }
  }
  return suspect;
}

}  // namespace miftah
