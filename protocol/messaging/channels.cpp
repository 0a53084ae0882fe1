#include "protocol/messaging/channels.hpp"

#include "protocol/commands/glob.hpp"
#include "store/bytes.hpp"

namespace miftah {
namespace {

constexpr auto kMessageWords = std::to_array<std::string_view>({"message", "pmessage", "smessage"});
constexpr std::size_t kKeptBytes = 16 * kKiB;

// A table's buckets outlast its entries.
template <typename Table>
void erase_from(Table& table, typename Table::iterator entry) {
  table.erase(entry);
  if (table.empty()) table = Table(table.get_allocator());
}

}  // namespace

// A message's text. A large one is copied once, for all who get it.
class Channels::Payload {
 public:
  Payload(Output& encoded, std::string_view text) : encoded_(encoded), text_(text) {}
  Payload(const Payload&) = delete;
  Payload& operator=(const Payload&) = delete;
  ~Payload() {
    encoded_.rewind({});
    if (encoded_.text().capacity() > kKeptBytes) encoded_.text().release();
  }

  bool is_shared() const { return text_.size() >= kBlobBytes; }
  std::string_view text() const { return text_; }
  Slice share() {
    if (!blob_) {
      blob_ = Blob(encoded_.text().memory(), text_.size());
      put_bytes(blob_.bytes(), text_);
    }
    return {Blob(blob_.run()), 0, text_.size()};
  }

 private:
  Output& encoded_;
  std::string_view text_;
  Blob blob_;
};

Channels::Channels(Service& service, PostOffice& post_office)
    : service_(service),
      post_office_(post_office),
      topics_{Topics(&memory()), Topics(&memory()), Topics(&memory())},
      subscribers_(&memory()),
      encoded_(memory()) {}

// Publishing

std::size_t Channels::publish(Kind kind, std::string_view channel, std::string_view message) {
  const Memory::Overdraft overdraft(memory(), !service_.store.has_begun());
  Payload payload(encoded_, message);
  const Topic* topic = find(kind, channel);
  std::size_t copies = topic != nullptr ? send(*topic, channel, payload) : 0;
  if (kind != Kind::Channel) return copies;
  for (const auto& [pattern, matching] : topics_[index(Kind::Pattern)]) {
    if (glob_matches(pattern, channel)) copies += send(matching, channel, payload);
  }
  return copies;
}

std::size_t Channels::send(const Topic& topic, std::string_view channel, Payload& payload) {
  const bool is_pattern = topic.kind == Kind::Pattern;
  encoded_.rewind({});
  Reply words(encoded_, Dialect::Resp2);  // RESP3 spells texts alike
  words.text(kMessageWords[index(topic.kind)]);
  if (is_pattern) words.text(topic.name);
  words.text(channel);
  if (!payload.is_shared()) words.text(payload.text());
  encoded_.require_whole();

  for (const Subscription& subscription : topic.subscriptions) {
    if (!subscription.is_on) continue;
    post_office_.post(*subscription.client, [&](Reply& reply) {
      reply.push(is_pattern ? 4 : 3);
      reply.output().append(encoded_.text().view());
      if (payload.is_shared()) reply.shared_text(payload.share());
    });
  }
  return topic.listeners;
}

// Looking

const Channels::Topic* Channels::find(Kind kind, std::string_view name) const {
  const Topics& topics = topics_[index(kind)];
  const auto found = topics.find(name);
  return found == topics.end() ? nullptr : &found->second;
}

Channels::Subscription* Channels::find(const Client& client, Kind kind, std::string_view name) {
  const auto subscriber = subscribers_.find(&client);
  if (subscriber == subscribers_.end()) return nullptr;
  const auto found = subscriber->second.subscriptions.find(find(kind, name));
  return found == subscriber->second.subscriptions.end() ? nullptr : &*found->second;
}

std::size_t Channels::count(const Client& client, Kind kind) const {
  const auto found = subscribers_.find(&client);
  return found == subscribers_.end() ? 0 : found->second.counts[index(kind)];
}

std::size_t Channels::listeners(Kind kind, std::string_view name) const {
  const Topic* topic = find(kind, name);
  return topic == nullptr ? 0 : topic->listeners;
}

// Subscribing

void Channels::subscribe(Client& client, Kind kind, std::string_view name) {
  Subscription* known = find(client, kind, name);
  change(known != nullptr ? *known : add(client, kind, name), true);
}

void Channels::unsubscribe(Client& client, Kind kind, std::string_view name) {
  if (Subscription* known = find(client, kind, name)) change(*known, false);
}

void Channels::unsubscribe_all(Client& client, Kind kind, const std::function<void(std::string_view)>& left) {
  if (count(client, kind) == 0) return;
  for (const auto& [topic, subscription] : subscribers_.at(&client).subscriptions) {
    if (topic->kind != kind || !subscription->is_on) continue;
    change(*subscription, false);
    left(topic->name);
  }
}

void Channels::forget(Client& client) {
  const auto found = subscribers_.find(&client);
  if (found == subscribers_.end()) return;
  for (const auto& [topic, subscription] : found->second.subscriptions) change(*subscription, false);
  if (!service_.store.has_begun()) settle(true);
}

Channels::Subscription& Channels::add(Client& client, Kind kind, std::string_view name) {
  Topics& topics = topics_[index(kind)];
  auto place = topics.find(name);
  if (place == topics.end()) place = topics.emplace(name, Topic{Subscriptions(&memory()), kind}).first;
  Topic& topic = place->second;
  topic.name = place->first;
  try {
    Subscriptions added({{&client, &topic}}, &memory());
    Subscriber newcomer{decltype(Subscriber::subscriptions)(&memory())};
    Subscriber& subscriber = subscribers_.try_emplace(&client, std::move(newcomer)).first->second;
    subscriber.subscriptions.emplace(&topic, added.begin());
    topic.subscriptions.splice(topic.subscriptions.end(), added);
  } catch (...) {
    drop_if_unused(client, topic);
    throw;
  }
  return topic.subscriptions.back();
}

void Channels::change(Subscription& subscription, bool on) {
  if (!std::exchange(subscription.is_touched, true))
    subscription.next_touched = std::exchange(touched_, &subscription);
  switch_to(subscription, on);
}

void Channels::switch_to(Subscription& subscription, bool on) {
  if (std::exchange(subscription.is_on, on) == on) return;
  // True if it has left zero, or reached it.
  const auto step = [on](std::size_t& number) { return on ? number++ == 0 : --number == 0; };
  Topic& topic = *subscription.topic;
  if (step(topic.listeners)) step(sizes_[index(topic.kind)]);
  auto& counts = subscribers_.at(subscription.client).counts;
  const std::size_t before = counts[0] + counts[1] + counts[2];
  step(counts[index(topic.kind)]);
  if (before != (on ? 0 : 1)) return;
  step(clients_);
  subscription.client->mode.subscribed = on;
}

void Channels::settle(bool kept) {
  while (touched_ != nullptr) {
    Subscription& subscription = *std::exchange(touched_, touched_->next_touched);
    if (!kept) switch_to(subscription, subscription.was_on);
    subscription.was_on = subscription.is_on;
    subscription.is_touched = false;
    if (!subscription.is_on) remove(subscription);
  }
}

void Channels::remove(const Subscription& subscription) {
  const Client& client = *subscription.client;
  Topic& topic = *subscription.topic;
  topic.subscriptions.erase(subscribers_.at(&client).subscriptions.extract(&topic).mapped());
  drop_if_unused(client, topic);
}

void Channels::drop_if_unused(const Client& client, const Topic& topic) {
  const auto subscriber = subscribers_.find(&client);
  if (subscriber != subscribers_.end() && subscriber->second.subscriptions.empty())
    erase_from(subscribers_, subscriber);
  Topics& topics = topics_[index(topic.kind)];
  if (topic.subscriptions.empty()) erase_from(topics, topics.find(topic.name));
}

}  // namespace miftah
