#pragma once

#include "protocol/replication/follower.hpp"
#include "protocol/replication/quorum.hpp"

namespace miftah {

constexpr std::string_view kRoleChanged =
    "UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)";

// The door to replication, in either role. It is made at its first use.
class Replication {
 public:
  // Takes up the role that the directory or the flags give, unless that is a primary that never had a
  // replica.
  static void start(Service& service);

  explicit Replication(Service& service);
  Replication(const Replication&) = delete;
  Replication& operator=(const Replication&) = delete;
  ~Replication() { stream.stop_leading(); }

  // Follows that primary, or none. Returns an error, or nothing.
  std::string change_role(const std::optional<Endpoint>& primary);

  // Around each commit of the journal.
  void before_commit();
  void after_commit();
  // A polled task.
  Instant next_turn(Instant now) const;
  void take_turn(Instant now);

  void free_idle();

  // For INFO. The second is for a server that has never had a replica or a primary.
  using Field = std::function<void(std::string_view name, std::string_view value)>;
  void describe(const Field& field) const;
  static void describe_none(const Field& field);

  ChangeStream stream;
  Replicas replicas;
  Quorum quorum;
  std::optional<Follower> follower;

 private:
  void follow(const Endpoint& primary);

  Service& service_;
  Instant next_beat_;
};

}  // namespace miftah
