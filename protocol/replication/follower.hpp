#pragma once

#include <expected>

#include "protocol/replication/stream.hpp"
#include "store/journal/replay.hpp"

namespace miftah {

// A replica's side of the link: bytes in, changes to the store, acknowledgements out.
//
//   Down --greet()--> Greeting --Resume------------------------> Following
//                        '------CopyBegin--> Copying --CopyEnd-----^           hang_up() leads back to Down
class Follower {
 public:
  enum class Stage : std::uint8_t { Down, Greeting, Copying, Following };

  Follower(Service& service, ChangeStream& stream, Endpoint primary);
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;

  const Endpoint& primary() const { return primary_; }
  Stage stage() const { return stage_; }
  // 0 while it must not be promoted.
  std::int64_t priority() const {
    return service_.is_loading || stream_.history().empty() ? 0 : service_.settings.replica_priority;
  }
  std::optional<Millis> down_since() const { return down_since_; }

  // False while trying would be in vain.
  bool wants_link() const;
  std::string greet();
  // Returns how many bytes it has used, or why the link must end.
  std::expected<std::size_t, std::string> take(std::string_view input);
  void hang_up(std::string_view reason);

  // Whether more is in the journal than was last acknowledged.
  bool has_news() const;
  // Empty until there is something to acknowledge.
  std::string acknowledge();
  // After each commit of the journal.
  void note_commit();

 private:
  struct Written {
    std::uint64_t offset;
    Ticket ticket;
  };

  std::size_t room_for_keys() const;
  void take_piece(const PieceView& piece);
  void begin(Piece kind, std::string_view payload);
  void end_copy(std::string_view slots);
  void apply_frame();
  void apply(std::string_view changes);
  template <typename Work>
  void with_room(Work work);
  void deliver(std::string_view message);

  Service& service_;
  ChangeStream& stream_;
  Endpoint primary_;
  Stage stage_ = Stage::Down;
  unsigned awaited_replies_ = 0;
  std::optional<Applier> applier_;
  std::optional<Written> written_;  // and waiting for the journal
  std::optional<std::uint64_t> safe_;
  std::optional<std::uint64_t> acknowledged_;
  bool has_whole_copy_ = false;      // loading goes on until the journal has synced it
  std::size_t too_small_limit_ = 0;  // with which a full copy has failed
  Instant rests_until_;
  std::optional<Millis> down_since_;
  std::string failure_;  // the last that was logged
};

}  // namespace miftah
