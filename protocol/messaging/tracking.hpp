#pragma once

#include <unordered_map>

#include "protocol/call.hpp"
#include "protocol/messaging/post_office.hpp"
#include "protocol/messaging/tracking_table.hpp"

namespace miftah {

// Tells clients that keep copies of keys when to drop them.
class Tracking {
 public:
  using Prefixes = std::pmr::set<std::pmr::string, std::less<>>;
  struct Options {
    bool on = false;
    bool opt_in = false;
    bool opt_out = false;
    bool no_loop = false;
    bool caching = false;  // CLIENT CACHING has made an exception of the next request
    bool broken_redirect = false;
    std::uint64_t redirect = 0;
    std::shared_ptr<const Prefixes> prefixes;  // only with BCAST
  };

  Tracking(Service& service, PostOffice& post_office);

  Options options_of(const Client& client) const;
  // For the command's client, as part of its attempt.
  void set_options(const Call& call, const Options& options);
  // False if no client has this id.
  bool prepare_redirect(std::uint64_t id);

  // The next four are needed only while this is true.
  bool is_used() const { return !trackers_.empty(); }
  // Runs the handler, and remembers what it has read.
  void run(const Call& call, void (*handler)(const Call&));
  void note_change(const Key& key, const Change& change);
  void note_flush();
  // After the post office's.
  void end_attempt(bool kept);

  void forget(const Client& client);

  std::size_t clients() const { return trackers_.size(); }
  std::size_t keys() const { return table_.keys(); }

 private:
  struct Tracker {
    Client* client;
    Options options;
  };
  class Command;

  void remember_keys(const Call& call, const Client& reader);
  void end_caching_when_done(const Call& call);
  void settle(std::uint64_t id);
  void stop(std::uint64_t id);
  void invalidate(Hash key, const Client* writer);
  void broadcast(const Key& key, const Client* writer);
  void trim();
  // Without a key, it is about all of them.
  void send(Tracker& tracker, std::optional<std::string_view> key);

  Service& service_;
  PostOffice& post_office_;
  TrackingTable table_;
  // These three go by the client's id.
  std::pmr::unordered_map<std::uint64_t, Tracker> trackers_;
  std::pmr::map<std::uint64_t, Tracker*> broadcast_to_;
  std::pmr::unordered_map<std::uint64_t, Client*> redirect_targets_;
  Command* command_ = nullptr;  // the innermost that is running
};

// The member that the key starts with, or null. No member but the empty one may start another.
const std::pmr::string* prefix_of(std::string_view key, const Tracking::Prefixes& prefixes);

}  // namespace miftah
