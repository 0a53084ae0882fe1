#include "protocol/messaging/tracking.hpp"

namespace miftah {

// A running command, and what has been said of it, so that nothing is said twice.
class Tracking::Command {
 public:
  Command(Tracking& tracking, const Call& call)
      : sender(call.attempt.request->client),
        broadcast_keys(&call.store().memory()),
        owner_(tracking),
        outer_(std::exchange(tracking.command_, this)) {}
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command() { owner_.command_ = outer_; }

  const Client& sender;
  std::pmr::set<Hash> broadcast_keys;
  bool has_flushed = false;

 private:
  Tracking& owner_;
  Command* outer_;
};

const std::pmr::string* prefix_of(std::string_view key, const Tracking::Prefixes& prefixes) {
  const auto after = prefixes.upper_bound(key);
  if (after == prefixes.begin()) return nullptr;
  if (prefixes.begin()->empty()) return &*prefixes.begin();
  return key.starts_with(*std::prev(after)) ? &*std::prev(after) : nullptr;
}

Tracking::Tracking(Service& service, PostOffice& post_office)
    : service_(service),
      post_office_(post_office),
      table_(service.store),
      trackers_(&service.store.memory()),
      broadcast_to_(&service.store.memory()),
      redirect_targets_(&service.store.memory()) {}

// Who tracks

Tracking::Options Tracking::options_of(const Client& client) const {
  const auto found = trackers_.find(client.id);
  return found == trackers_.end() ? Options() : found->second.options;
}

void Tracking::set_options(const Call& call, const Options& options) {
  const std::uint64_t id = call.client.id;
  call.attempt.when_done([this, id] { settle(id); });
  call.attempt.when_undone([this, id, before = options_of(call.client), is_new = !trackers_.contains(id)] {
    if (const auto found = trackers_.find(id); found != trackers_.end()) found->second.options = before;
    if (is_new) stop(id);
  });
  Tracker& tracker = trackers_.try_emplace(id, Tracker{&call.client, {}}).first->second;
  if (options.prefixes) broadcast_to_.emplace(id, &tracker);
  tracker.options = options;
  if (options.caching && call.client.queueing()) end_caching_when_done(call);
}

// Drops what only an undo could have needed.
void Tracking::settle(std::uint64_t id) {
  const auto found = trackers_.find(id);
  if (found == trackers_.end() || !found->second.options.on) return stop(id);
  if (!found->second.options.prefixes) broadcast_to_.erase(id);
}

void Tracking::stop(std::uint64_t id) {
  table_.forget(id);
  broadcast_to_.erase(id);
  trackers_.erase(id);
}

bool Tracking::prepare_redirect(std::uint64_t id) {
  if (redirect_targets_.contains(id)) return true;
  for (const Peer& peer : service_.list_peers()) {
    if (peer.client->id == id && !peer.client->leaving) redirect_targets_.emplace(id, peer.client);
  }
  return redirect_targets_.contains(id);
}

void Tracking::forget(const Client& client) {
  stop(client.id);
  if (client.leaving) redirect_targets_.erase(client.id);
}

// Reads

// Keys are remembered afterwards, since the handler may find that one has expired.
void Tracking::run(const Call& call, void (*handler)(const Call&)) {
  Command command(*this, call);
  handler(call);
  const auto found = trackers_.find(command.sender.id);
  if (found == trackers_.end()) return;
  const Options& options = found->second.options;
  const bool is_wanted = options.caching ? !options.opt_out : !options.opt_in;
  const bool reads = call.spec.effect == Effect::Reads && !call.spec.is(kRunsCommands);
  if (reads && is_wanted && options.on && !options.prefixes) remember_keys(call, command.sender);

  if (!options.caching || call.spec.name.starts_with("client|")) return;
  const bool is_nested = !call.may_wait() && &call != call.attempt.request;
  const bool goes_on = (call.client.queueing() && !call.spec.is(kEndsTransaction)) ||
                       (call.client.wait && call.client.wait->goes_on);
  if (!is_nested && !goes_on) end_caching_when_done(call);
}

void Tracking::remember_keys(const Call& call, const Client& reader) {
  for_each_key_index(call.spec.keys, call.args, [&](std::size_t index) {
    table_.add(Key(call.db(), call.args[index]), reader.id);
    if (!service_.store.has_begun()) trim();
  });
}

void Tracking::end_caching_when_done(const Call& call) {
  call.attempt.when_done([this, id = call.client.id] {
    if (const auto found = trackers_.find(id); found != trackers_.end())
      found->second.options.caching = false;
  });
}

void Tracking::trim() {
  while (const std::optional<Hash> key = table_.surplus_key()) invalidate(*key, nullptr);
}

void Tracking::end_attempt(bool kept) {
  table_.end_attempt(kept);
  trim();
}

// Changes

// Expiry and eviction are nobody's own writes, even if a command comes upon them.
void Tracking::note_change(const Key& key, const Change& change) {
  const bool is_written = command_ != nullptr && change.cause == Change::Cause::Command;
  const Client* writer = is_written ? &command_->sender : nullptr;
  invalidate(key.hash, writer);
  if (!broadcast_to_.empty()) broadcast(key, writer);
}

void Tracking::invalidate(Hash key, const Client* writer) {
  table_.take(key, [&](TrackingTable::Reader reader, std::string_view name) {
    Tracker& tracker = trackers_.at(reader);
    if (!tracker.options.prefixes && !(tracker.options.no_loop && tracker.client == writer))
      send(tracker, name);
  });
}

void Tracking::broadcast(const Key& key, const Client* writer) {
  const Memory::Overdraft overdraft(service_.store.memory(), !service_.store.has_begun());
  if (writer != nullptr && !command_->broadcast_keys.insert(key.hash).second) return;
  for (const auto& [id, tracker] : broadcast_to_) {
    const Options& options = tracker->options;
    if (!options.prefixes || (options.no_loop && tracker->client == writer)) continue;
    if (prefix_of(key.bytes, *options.prefixes) != nullptr) send(*tracker, key.bytes);
  }
}

void Tracking::note_flush() {
  if (command_ != nullptr && std::exchange(command_->has_flushed, true)) return;
  for (auto& [id, tracker] : trackers_) send(tracker, std::nullopt);
  table_.clear();
}

void Tracking::send(Tracker& tracker, std::optional<std::string_view> key) {
  Options& options = tracker.options;
  if (!options.on) return;
  Client* target = tracker.client;
  if (options.redirect != 0) {
    const auto found = redirect_targets_.find(options.redirect);
    if (found == redirect_targets_.end() || found->second->leaving || found->second->killed) {
      options.broken_redirect = true;
      if (target->mode.dialect != Dialect::Resp3) return;
      return post_office_.post(*target, [&](Reply& reply) {
        reply.push(2);
        reply.text("tracking-redir-broken");
        reply.integer(static_cast<std::int64_t>(options.redirect));
      });
    }
    target = found->second;
  }
  // In RESP2 only a subscriber expects messages.
  if (target->mode.dialect != Dialect::Resp3 && !(options.redirect != 0 && target->mode.subscribed)) return;
  post_office_.post(*target, [&](Reply& reply) {
    reply.push(reply.is_resp3() ? 2 : 3);
    if (!reply.is_resp3()) reply.text("message");
    reply.text(reply.is_resp3() ? "invalidate" : "__redis__:invalidate");
    if (!key) return reply.null();
    reply.array(1);
    reply.text(*key);
  });
}

}  // namespace miftah
