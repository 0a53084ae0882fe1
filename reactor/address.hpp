#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <vector>

namespace miftah {

// An IPv4, IPv6 or Unix socket address.
class Address {
 public:
  // These two throw if the text is no usable address.
  static std::vector<Address> resolve(const std::string& host);
  static Address of_path(const std::string& path);
  static Address local_end(int socket);
  static Address remote_end(int socket);

  int family() const { return storage_.ss_family; }
  bool is_loopback() const;
  std::uint16_t port() const;
  void set_port(std::uint16_t port);
  // As "127.0.0.1:7878", "[::1]:7878" or a path.
  std::string text() const;

  const sockaddr* raw() const { return &as<sockaddr>(); }
  socklen_t size() const { return size_; }

 private:
  template <typename T>
  T& as() {
    return reinterpret_cast<T&>(storage_);
  }
  template <typename T>
  const T& as() const {
    return reinterpret_cast<const T&>(storage_);
  }

  sockaddr_storage storage_{};
  socklen_t size_ = sizeof storage_;
};

}  // namespace miftah
