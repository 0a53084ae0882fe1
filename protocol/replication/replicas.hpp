#pragma once

#include <list>

#include "protocol/call.hpp"
#include "protocol/replication/stream.hpp"
#include "store/journal/store_walk.hpp"

namespace miftah {

// One replica, as its primary sees it. It is a client, and is sent the stream as mail.
struct Replica {
  // A full copy that is under way.
  struct Copy {
    Copy(Store& store, std::function<void(const Change&)> pass_on)
        : pieces(store.memory(), Piece::Copy), walk(store, std::move(pass_on)) {}
    Backlog pieces;
    StoreWalk walk;
  };

  Endpoint endpoint;
  Client* client = nullptr;  // none while one that counts is disconnected
  std::unique_ptr<Copy> copy;
  std::uint64_t sent = 0;
  std::optional<std::uint64_t> acknowledged;  // none until its full copy is safe
  // Replies wait for it since the stream was this long, so once it has that much it has all that was
  // answered.
  std::optional<std::uint64_t> counts_from;
  bool is_eligible = true;  // its priority is not 0
  Instant heard_at;
};

// Sends replicas the stream, and a full copy to those that cannot resume.
class Replicas {
 public:
  // What a replica says of itself.
  struct Greeting {
    Endpoint endpoint;
    std::string_view era;
    std::uint64_t offset;
    bool is_exact;
    bool may_lose_data;
    std::size_t room;  // for keys
  };

  Replicas(Service& service, ChangeStream& stream)
      : service_(service), stream_(stream), messages_(service.store.memory()) {}

  // Returns an error, or nothing.
  std::string admit(Client& client, const Greeting& greeting);
  Replica* find(const Client& client);
  void forget(Client& client);
  void dismiss_all();

  void relay_message(const Call& call);
  // Ends the frame, and posts what is new.
  void send();
  void send_time();
  bool can_copy() const;
  // One bounded step of each copy whose replica is ready for more.
  void copy_some();

  std::list<Replica> all;
  std::uint64_t copies = 0;
  std::uint64_t resumptions = 0;

 private:
  template <typename Write>
  void post(Replica& replica, Write write);
  void post(Replica& replica, Piece kind, std::string_view payload);
  void post_from(Replica& replica, const Backlog& backlog, std::uint64_t offset);
  void pass_on(Replica& replica, const Change& change);
  void flush_copy(Replica& replica);

  Service& service_;
  ChangeStream& stream_;
  Buffer messages_;  // pieces, which follow the present frame
};

}  // namespace miftah
