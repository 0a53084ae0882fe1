#include "protocol/replication/endpoint.hpp"

#include <fmt/format.h>

#include "protocol/settings/settings.hpp"
#include "protocol/text.hpp"

namespace miftah {

std::optional<Endpoint> Endpoint::parse(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  return colon == std::string_view::npos ? std::nullopt : of(text.substr(0, colon), text.substr(colon + 1));
}

std::optional<Endpoint> Endpoint::of(std::string_view host, std::string_view port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto is_in_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("-._:%").contains(static_cast<char>(c));
  };
  const std::int64_t number = parse_integer(port).value_or(0);
  if (host.empty() || host.size() > 255 || !std::ranges::all_of(host, is_in_name)) return std::nullopt;
  if (number < 1 || number > UINT16_MAX) return std::nullopt;
  return Endpoint{std::string(host), static_cast<std::uint16_t>(number)};
}

std::string Endpoint::text() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::string encode_request(std::initializer_list<std::string_view> words) {
  std::string bytes = fmt::format("*{}\r\n", words.size());
  for (const std::string_view word : words) bytes += fmt::format("${}\r\n{}\r\n", word.size(), word);
  return bytes;
}

std::string auth_request(const Settings& settings) {
  return settings.password.empty() ? "" : encode_request({"AUTH", "default", settings.password});
}

}  // namespace miftah
