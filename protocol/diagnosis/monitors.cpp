#include "protocol/diagnosis/monitors.hpp"

#include <fmt/format.h>

#include "protocol/diagnosis/secrets.hpp"
#include "protocol/messaging/messaging.hpp"

namespace miftah {
namespace {

constexpr std::size_t kLongestLine = 16 * kKiB;
constexpr std::size_t kMostPerAttempt = 256 * kKiB;

// Valkey shows none of these.
bool is_administrative(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>({"config", "slowlog", "monitor", "shutdown",
                                                           "bgrewriteaof", "replicaof", "slaveof",
                                                           "client|kill", "client|list", "client|unblock"});
  return std::ranges::contains(kNames, name) || std::ranges::contains(kNames, name.substr(0, name.find('|')));
}

void append_escaped(std::string& text, char byte) {
  constexpr std::string_view kSpecial = "\\\"\n\r\t\a\b";
  constexpr std::string_view kLetters = "\\\"nrtab";
  if (const std::size_t index = kSpecial.find(byte); index != std::string_view::npos) {
    text.append({'\\', kLetters[index]});
  } else if (byte >= ' ' && byte <= '~') {
    text += byte;
  } else {
    text += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  }
}

void append_words(std::string& text, const Call& call) {
  const std::size_t end = text.size() + kLongestLine;
  std::size_t index = 0;
  for (; index < call.args.size() && text.size() < end; ++index) {
    std::string_view word = shown_word(call.spec, call.args, index);
    for (text += " \""; !word.empty() && text.size() < end; word.remove_prefix(1))
      append_escaped(text, word.front());
    text += word.empty() ? "\"" : fmt::format("... ({} more bytes)\"", word.size());
  }
  if (index < call.args.size()) text += fmt::format(" \"... ({} more arguments)\"", call.args.size() - index);
}

std::string line_start(Db db, std::string_view source) {
  const std::int64_t micros = wall_time().count();
  return fmt::format("+{}.{:06} [{} {}]", micros / 1'000'000, micros % 1'000'000, db, source);
}

}  // namespace

void Monitors::add(Client& client) {
  service_.messaging();
  if (!client.monitors) clients_.push_back(&client);
  client.monitors = true;
}

void Monitors::forget(Client& client) {
  if (!client.monitors) return;
  client.monitors = false;
  std::erase(clients_, &client);
}

void Monitors::show(const Call& call) {
  if (is_administrative(call.spec.name)) return;
  if (lines_.size() >= kMostPerAttempt) {
    ++left_out_;
    return;
  }
  const bool is_scripted = &call.client != &call.attempt.request->client;
  lines_ += line_start(call.db(), is_scripted ? "lua" : service_.address_of(call.client.handle));
  append_words(lines_, call);
  lines_ += "\r\n";
}

void Monitors::end_attempt(bool kept) {
  if (lines_.empty()) return;
  std::string lines = std::exchange(lines_, {});
  if (const std::size_t count = std::exchange(left_out_, 0))
    lines += fmt::format("{} \"... ({} more commands)\"\r\n", line_start(0, "lua"), count);
  if (!kept) return;
  for (Client* client : clients_)
    service_.messaging().post_office.post(*client, [&](Reply& reply) { reply.output().append(lines); });
}

}  // namespace miftah
