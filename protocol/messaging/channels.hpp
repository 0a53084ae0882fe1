#pragma once

#include <array>
#include <list>
#include <unordered_map>

#include "protocol/messaging/post_office.hpp"

namespace miftah {

// Who listens to what. Within an attempt a subscription is only switched on or off, so that an undo needs no
// memory. Those that are off are removed when the attempt ends.
class Channels {
 public:
  enum class Kind : std::uint8_t { Channel, Pattern, Shard };

  Channels(Service& service, PostOffice& post_office);

  // Returns how many copies were sent. What goes to a Channel also goes to the patterns that match it. It may
  // throw NoRoom only within an attempt that can be undone.
  std::size_t publish(Kind kind, std::string_view channel, std::string_view message);

  // The attempt must be undoable.
  void subscribe(Client& client, Kind kind, std::string_view name);
  void unsubscribe(Client& client, Kind kind, std::string_view name);
  // Calls left(name) after each.
  void unsubscribe_all(Client& client, Kind kind, const std::function<void(std::string_view)>& left);
  void forget(Client& client);
  void end_attempt(bool kept) {
    if (touched_ != nullptr) settle(kept);
  }

  bool empty() const { return clients_ == 0; }
  // How many clients have a subscription.
  std::size_t clients() const { return clients_; }
  // How many names have a listener.
  std::size_t size(Kind kind) const { return sizes_[index(kind)]; }
  // How many subscriptions of this one kind the client has.
  std::size_t count(const Client& client, Kind kind) const;
  std::size_t listeners(Kind kind, std::string_view name) const;
  template <typename Visit>
  void for_each_name(Kind kind, Visit visit) const {
    for (const auto& [name, topic] : topics_[index(kind)]) {
      if (topic.listeners > 0) visit(std::string_view(name));
    }
  }

 private:
  static constexpr std::size_t kKinds = 3;
  class Payload;
  struct Topic;
  struct Subscription {
    Client* client;
    Topic* topic;
    Subscription* next_touched = nullptr;
    bool is_on = false;
    bool was_on = false;  // before the present attempt
    bool is_touched = false;
  };
  using Subscriptions = std::pmr::list<Subscription>;
  // A channel or a pattern.
  struct Topic {
    Subscriptions subscriptions;
    Kind kind;
    std::string_view name = {};
    std::size_t listeners = 0;
  };
  struct Subscriber {
    std::pmr::unordered_map<const Topic*, Subscriptions::iterator> subscriptions;
    std::array<std::size_t, kKinds> counts = {};
  };
  struct NameHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view name) const { return hash_key(name); }
  };
  using Topics = std::pmr::unordered_map<std::pmr::string, Topic, NameHash, std::equal_to<>>;

  static std::size_t index(Kind kind) { return static_cast<std::size_t>(kind); }
  Memory& memory() const { return service_.store.memory(); }
  const Topic* find(Kind kind, std::string_view name) const;
  Subscription* find(const Client& client, Kind kind, std::string_view name);
  Subscription& add(Client& client, Kind kind, std::string_view name);
  void change(Subscription& subscription, bool on);
  void switch_to(Subscription& subscription, bool on);
  void settle(bool kept);
  void remove(const Subscription& subscription);
  void drop_if_unused(const Client& client, const Topic& topic);
  std::size_t send(const Topic& topic, std::string_view channel, Payload& payload);

  Service& service_;
  PostOffice& post_office_;
  std::array<Topics, kKinds> topics_;
  std::pmr::unordered_map<const Client*, Subscriber> subscribers_;
  std::array<std::size_t, kKinds> sizes_ = {};
  std::size_t clients_ = 0;
  Subscription* touched_ = nullptr;
  Output encoded_;  // the message being sent
};

}  // namespace miftah
