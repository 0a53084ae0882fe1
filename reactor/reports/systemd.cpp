#include "reactor/reports/systemd.hpp"

#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstdlib>
#include <cstring>

#include "store/descriptor.hpp"

namespace miftah {

void tell_systemd(std::string_view state) {
  const char* const variable = std::getenv("NOTIFY_SOCKET");
  if (variable == nullptr || *variable == '\0') return;

  const std::string_view path = variable;
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path);
  if (path.starts_with('@')) address.sun_path[0] = '\0';  // an abstract name
  if (path.size() > sizeof address.sun_path) return spdlog::warn("NOTIFY_SOCKET is too long");
  const auto size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + path.size());

  const Descriptor socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket || ::sendto(socket.get(), state.data(), state.size(), MSG_NOSIGNAL,
                          reinterpret_cast<const sockaddr*>(&address), size) < 0) {
    spdlog::warn("cannot write to NOTIFY_SOCKET: {}", std::strerror(errno));
  }
}

}  // namespace miftah
