#include "test/bench/load/workload.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>

namespace miftah::test {
namespace {

constexpr uint64_t kGolden = 0x9e3779b97f4a7c15;

// SplitMix64's output function.
uint64_t mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

uint32_t below(uint64_t bound, uint64_t entropy) {
  return static_cast<uint32_t>(((entropy >> 32) * bound) >> 32);
}

bool expressible(const Requests& requests) {
  if (!requests.commands.empty()) return requests.dialect == Dialect::Resp;
  const Work work = requests.work;
  switch (requests.dialect) {
    case Dialect::Line: return work <= Work::Resize && !requests.ttl && !requests.deadline;
    case Dialect::Memcached: return work <= Work::Mget && !requests.deadline;
    default: return true;
  }
}

std::string expiry_words(const Requests& requests) {
  if (requests.dialect == Dialect::Memcached) return std::to_string(requests.ttl);
  const auto bulk = [](const std::string& word) {
    return "$" + std::to_string(word.size()) + "\r\n" + word + "\r\n";
  };
  if (requests.deadline) return bulk("PXAT") + bulk(std::to_string(requests.deadline));
  return requests.ttl ? bulk("EX") + bulk(std::to_string(requests.ttl)) : "";
}

std::string make_filler(const Requests& requests) {
  std::string filler(std::max(requests.size, requests.max_size) - kSmallestValue, '0');
  if (requests.work == Work::Incr) {
    std::ranges::fill(filler, kAnyDigit);
  } else if (!requests.counters) {
    for (size_t i = 0; i < filler.size(); ++i) filler[i] = static_cast<char>('a' + below(26, mix(i + 1)));
  }
  return filler;
}

}  // namespace

Workload::Workload(const Requests& requests)
    : requests_(requests),
      filler_(make_filler(requests)),
      expiry_(expiry_words(requests)),
      group_(requests.work == Work::Mget || requests.work == Work::Mset ? 100 : 1),
      log_keys_(std::log(requests.keys + 1.0)),
      random_state_(mix(requests.seed)) {
  if (!expressible(requests)) throw std::invalid_argument("this work is not offered in this dialect");
  if (uint64_t{requests.first} + requests.keys - 1 > kAbsentKey) {
    throw std::invalid_argument("key numbers have eight digits");
  }
  if (requests.work == Work::Script && requests.sha.size() != 40) {
    throw std::invalid_argument("--sha needs 40 digits");
  }
  for (const std::string& text : requests.commands) {
    templates_.emplace_back(text, kSmallestValue + filler_.size());
  }
  if (!templates_.empty() && requests.depth % templates_.size() != 0) {
    throw std::invalid_argument("--depth must be a multiple of the number of commands");
  }
}

bool Workload::fill(Batch& batch) {
  const uint64_t count = std::min<uint64_t>(requests_.depth, allowed_);
  if (count == 0) return false;
  allowed_ -= count;
  made_ += count;
  if (templates_.empty()) {
    fill_from_work(batch, count);
  } else {
    fill_from_templates(batch, count);
  }
  return true;
}

void Workload::fill_from_templates(Batch& batch, uint64_t count) {
  const size_t longest = std::ranges::max_element(templates_, {}, &Template::most_bytes)->most_bytes();
  batch.storage.resize(requests_.depth * longest);
  Cursor out(batch.storage.data());
  for (uint64_t left = count; left > 0;) {
    const Draw draw = next_draw();
    for (size_t i = 0; i < templates_.size() && left > 0; ++i, --left) templates_[i].write(draw, out);
  }
  batch.requests = {batch.storage.data(), out.position()};
  batch.unknown_replies = requests_.endless ? SIZE_MAX : count;
}

Draw Workload::next_draw() {
  const uint64_t serial = turns_++;
  const bool in_passes = requests_.order == Order::Once || requests_.order == Order::Sequential;
  const uint32_t field = in_passes ? static_cast<uint32_t>(serial / requests_.keys % requests_.fields)
                                   : below(requests_.fields, random());
  return {next_value(), field, below(requests_.numbers, random()), serial};
}

// Flattened, so that the encoder's cursors stay in registers and its literals become plain stores.
[[gnu::flatten]] void Workload::fill_from_work(Batch& batch, uint64_t count) {
  const size_t room = requests_.depth * group_.size() * (filler_.size() + kFramingBytes);
  batch.storage.resize(2 * room);
  char* const requests = batch.storage.data();
  char* const replies = requests + room;
  Encoder encoder(requests_.dialect, expiry_, requests, replies);
  for (uint64_t i = 0; i < count; ++i) add_request(encoder);
  encoder.end_gets();
  batch.requests = {requests, encoder.requests_end()};
  batch.replies = {replies, encoder.replies_end()};
  if (requests_.dialect == Dialect::Echo) batch.replies = batch.requests;
}

void Workload::add_request(Encoder& encoder) {
  Work work = requests_.work;
  if (work == Work::Mix) work = below(100, random()) < requests_.reads ? Work::Get : Work::Set;
  switch (work) {
    case Work::Miss: return encoder.miss(next_key());
    case Work::Set: return encoder.set(next_value());
    case Work::Resize: return encoder.set(sized(next_key(), random()));
    case Work::Del: return encoder.del(next_key());
    case Work::Incr: return encoder.incr(next_value());
    case Work::Mget: return encoder.mget(next_group());
    case Work::Mset: return encoder.mset(next_group());
    case Work::Multi: return encoder.transaction(next_value(), next_value());
    case Work::Script: return encoder.compare_and_delete(requests_.sha, next_value());
    default: return encoder.get(next_value());
  }
}

uint64_t Workload::random() {
  return mix(random_state_ += kGolden);
}

// Each step permutes the numbers below a power of two; repeating until one is in range permutes the keys.
uint32_t Workload::shuffled(uint64_t position, uint64_t seed) const {
  const uint64_t mask = std::bit_ceil(uint64_t{requests_.keys}) - 1;
  const int shift = std::popcount(mask) / 2 + 1;
  do {
    for (int step = 0; step < 3; ++step) {
      position = (position * kGolden + seed) & mask;
      position ^= position >> shift;
    }
  } while (position >= requests_.keys);
  return static_cast<uint32_t>(position);
}

Key Workload::next_key() {
  if (requests_.order == Order::Uniform) return {requests_.first + below(requests_.keys, random())};
  if (requests_.order == Order::Once) {
    return {requests_.first + shuffled(drawn_++ % requests_.keys, requests_.seed)};
  }
  if (requests_.order == Order::Sequential) {
    return {requests_.first + static_cast<uint32_t>(drawn_++ % requests_.keys)};
  }
  // A rank whose logarithm is uniform is drawn in proportion to 1/rank.
  const double fraction = static_cast<double>(random() >> 32) * 0x1p-32;
  return {requests_.first + static_cast<uint32_t>(std::exp(fraction * log_keys_)) - 1};
}

Value Workload::sized(Key key, uint64_t entropy) const {
  const size_t least = requests_.size - kSmallestValue;
  return {key, {filler_.data(), least + below(filler_.size() - least + 1, entropy)}};
}

// A key's size follows from its number, so that any run knows what any other wrote.
Value Workload::next_value() {
  const Key key = next_key();
  return sized(key, key.number * kGolden);
}

std::span<const Value> Workload::next_group() {
  for (Value& value : group_) value = next_value();
  return group_;
}

}  // namespace miftah::test
