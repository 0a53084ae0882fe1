#include "protocol/messaging/key_events.hpp"

#include <fmt/format.h>

#include "protocol/messaging/messaging.hpp"

namespace miftah {

KeyEvents::KeyEvents(Service& service) : service_(service) {
  for (const Rule& rule : all_rules()) {
    const CommandSpec& spec = find_command(rule.command);
    rules_.resize(std::max<std::size_t>(rules_.size(), spec.id + 1));
    rules_[spec.id] = &rule;
  }
}

bool KeyEvents::is_heard() const {
  return (service_.settings.keyspace_events & (events::kKeyspace | events::kKeyevent)) != 0 &&
         !service_.messaging().channels.empty();
}

void KeyEvents::run(const Call& call) {
  if (call.spec.effect == Effect::NoData || !is_heard()) return call.spec.run(call);
  // So that mail can wait for memory, and a read that is tried again tells of its misses once.
  const bool tells_misses = (service_.settings.keyspace_events & events::kKeyMiss) != 0 &&
                            !call.spec.writes() && first_key_index(call.spec, call.args) > 0;
  const bool may_tell_much = call.spec.keys.last < 0 && call.args.size() > kLookahead;
  if (call.spec.effect == Effect::Adds || tells_misses || may_tell_much) call.attempt.make_undoable(call);
  call_ = &call;
  try {
    call.spec.run(call);
    const auto tells_anyway = rule_of(call.spec).tells_anyway;
    if (!outcome_ && tells_anyway != nullptr && tells_anyway(call)) outcome_ = Outcome{.key = call.key};
    finish_key();
  } catch (...) {
    call_ = nullptr;
    outcome_.reset();
    throw;
  }
  call_ = nullptr;
}

void KeyEvents::note_change(const Key& key, const Change& change) {
  using Kind = Change::Kind;
  if (change.cause != Change::Cause::Command) {
    finish_key();
    if (change.cause == Change::Cause::Deadline) return publish(events::kExpired, "expired", key);
    return publish(events::kEvicted, "evicted", key);
  }
  if (call_ == nullptr) return;
  // MSET may set one key twice.
  if (outcome_ && (outcome_->key.id() != key.id() || (change.kind == Kind::Set && outcome_->has(Kind::Set))))
    finish_key();
  if (!outcome_) outcome_ = Outcome{.key = key, .created = change.creates};
  outcome_->kinds |= Outcome::bit_of(change.kind);
  outcome_->gone = change.kind == Kind::Gone;
  outcome_->has_put_field |= change.kind == Kind::Put && !change.field.empty();
  outcome_->deadline = change.deadline;
}

KeyEvents::Rule KeyEvents::rule_of(const CommandSpec& spec) const {
  return spec.id < rules_.size() && rules_[spec.id] != nullptr ? *rules_[spec.id] : Rule{spec.name};
}

void KeyEvents::finish_key() {
  if (const std::optional<Outcome> outcome = std::exchange(outcome_, std::nullopt))
    tell(*call_, rule_of(call_->spec), *outcome);
}

void KeyEvents::publish(unsigned event_class, std::string_view event, const Key& key) {
  const unsigned wanted = service_.settings.keyspace_events;
  if ((wanted & event_class) == 0 || !is_heard()) return;
  Memory& memory = service_.store.memory();
  const Memory::Overdraft overdraft(memory, !service_.store.has_begun());
  Scratch<kKiB> scratch(memory);
  const auto send = [&](std::string_view prefix, std::string_view subject, std::string_view message) {
    std::pmr::string channel(prefix, &scratch);
    channel.append(fmt::format_int(key.db).c_str()).append("__:").append(subject);
    service_.messaging().channels.publish(Channels::Kind::Channel, channel, message);
  };
  if ((wanted & events::kKeyspace) != 0) send("__keyspace@", key.bytes, event);
  if ((wanted & events::kKeyevent) != 0) send("__keyevent@", event, key.bytes);
}

}  // namespace miftah
