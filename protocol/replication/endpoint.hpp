#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace miftah {

// Where another server listens.
struct Endpoint {
  // HOST:PORT, with an IPv6 address in brackets or not.
  static std::optional<Endpoint> parse(std::string_view text);
  static std::optional<Endpoint> of(std::string_view host, std::string_view port);
  std::string text() const;
  bool operator==(const Endpoint&) const = default;

  std::string host;
  std::uint16_t port = 0;
};

struct Settings;

// These are what one server says to another. The second is empty if there is no password.
std::string encode_request(std::initializer_list<std::string_view> words);
std::string auth_request(const Settings& settings);

}  // namespace miftah
