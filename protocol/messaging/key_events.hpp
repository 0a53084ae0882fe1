#pragma once

#include "protocol/call.hpp"
#include "protocol/settings/event_classes.hpp"

namespace miftah {

// Keyspace events. Handlers know nothing of them: the changes that a command makes to one key are summed up,
// and the command's rule turns that into events once it has finished with the key.
class KeyEvents {
 public:
  struct Outcome {
    bool has(Change::Kind kind) const { return (kinds & bit_of(kind)) != 0; }
    static unsigned bit_of(Change::Kind kind) { return 1U << static_cast<unsigned>(kind); }

    Key key;  // its bytes are one of the command's words
    unsigned kinds = 0;
    bool created = false;
    bool gone = false;
    bool has_put_field = false;  // other than the empty one, which is a stream's head
    Millis deadline = kNever;
  };
  struct Telling;
  // What a command's events are.
  struct Rule {
    std::string_view command;
    unsigned event_class = events::kGeneric;
    std::string_view event = {};                  // if it is not the command's name
    void (*tell)(const Telling&) = nullptr;       // if there is more to it than that event and `del`
    bool (*tells_anyway)(const Call&) = nullptr;  // of the first key, though nothing changed
  };

  explicit KeyEvents(Service& service);

  bool is_on() const { return service_.settings.keyspace_events != 0; }
  // These two are for while it is on. The first runs the handler.
  void run(const Call& call);
  void note_change(const Key& key, const Change& change);
  void publish(unsigned event_class, std::string_view event, const Key& key);

 private:
  // The rules are in key_event_rules.cpp.
  static std::span<const Rule> all_rules();
  void tell(const Call& call, const Rule& rule, const Outcome& outcome);

  Rule rule_of(const CommandSpec& spec) const;
  bool is_heard() const;
  void finish_key();

  Service& service_;
  std::vector<const Rule*> rules_;  // by the command's id
  const Call* call_ = nullptr;
  std::optional<Outcome> outcome_;
};

}  // namespace miftah
