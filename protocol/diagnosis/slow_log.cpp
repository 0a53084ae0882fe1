#include "protocol/diagnosis/slow_log.hpp"

#include <fmt/format.h>

#include <ranges>

#include "protocol/diagnosis/secrets.hpp"

namespace miftah {
namespace {

constexpr std::size_t kMostWords = 32;
constexpr std::size_t kLongestWord = 128;
constexpr std::size_t kFreeBytes = 128 * kKiB;  // part of the program's own memory
constexpr std::size_t kShareOfLimit = 64;

std::string shortened(std::string_view word) {
  if (word.size() <= kLongestWord) return std::string(word);
  return fmt::format("{}... ({} more bytes)", word.substr(0, kLongestWord), word.size() - kLongestWord);
}

}  // namespace

std::size_t SlowLog::Entry::bytes() const {
  std::size_t sum = sizeof(Entry) + address.capacity() + client_name.capacity();
  for (const std::string& word : words) sum += sizeof(std::string) + word.capacity();
  return sum;
}

void SlowLog::add(const Client& client, const CommandSpec& spec, Args args, std::chrono::microseconds time) {
  std::vector<std::string> words;
  words.reserve(std::min(args.size(), kMostWords));
  const std::size_t shown = args.size() > kMostWords ? kMostWords - 1 : args.size();
  for (std::size_t i = 0; i < shown; ++i) words.push_back(shortened(shown_word(spec, args, i)));
  if (shown < args.size()) words.push_back(fmt::format("... ({} more arguments)", args.size() - shown));
  const std::string_view labels = client.labels ? std::string_view(*client.labels) : "";
  entries_.push_front({.id = next_id_++,
                       .ended_at = std::chrono::floor<std::chrono::seconds>(wall_time()),
                       .time = time,
                       .words = std::move(words),
                       .address = service_.address_of(client.handle),
                       .client_name = std::string(labels.substr(0, labels.find(' ')))});
  book(bytes_ + entries_.front().bytes());
  trim(service_.settings.slow_log_length);
}

void SlowLog::write(Reply& reply, std::size_t count) const {
  count = std::min(count, size());
  reply.array(count);
  for (const Entry& entry : entries_ | std::views::take(count)) {
    reply.array(6);
    for (const std::int64_t number : {entry.id, entry.ended_at.count(), entry.time.count()})
      reply.integer(number);
    reply.array(entry.words.size());
    for (const std::string& word : entry.words) reply.text(word);
    reply.text(entry.address);
    reply.text(entry.client_name);
  }
}

void SlowLog::trim(std::size_t length) {
  const std::size_t most_bytes = service_.store.memory().limit / kShareOfLimit;
  for (; size() > length || bytes_ > most_bytes; entries_.pop_back()) book(bytes_ - entries_.back().bytes());
}

void SlowLog::rewind(std::int64_t id) {
  for (; !entries_.empty() && entries_.front().id >= id; entries_.pop_front())
    book(bytes_ - entries_.front().bytes());
  next_id_ = id;
}

void SlowLog::book(std::size_t bytes) {
  std::size_t& fixed = service_.store.memory().fixed;
  fixed = fixed + std::max(bytes, kFreeBytes) - std::max(bytes_, kFreeBytes);
  bytes_ = bytes;
}

}  // namespace miftah
