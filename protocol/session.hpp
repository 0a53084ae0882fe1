#pragma once

#include "protocol/call.hpp"
#include "protocol/parser.hpp"
#include "protocol/room/inbox.hpp"
#include "protocol/throttle.hpp"
#include "store/journal/journal.hpp"

namespace miftah {

// What all sessions take turns to use. One owns memory only for what is left after its turn.
struct Workspace {
  // Requests that are parsed but not yet run.
  struct Request {
    const CommandSpec* spec;
    std::uint32_t first_word;
    std::uint32_t words;
    std::uint32_t length;
  };
  static constexpr std::size_t kOutputBytes = 320 * kKiB;
  static constexpr std::size_t kKeptWords = 8 * kKiB;

  explicit Workspace(Service& the_service);
  // Empties it after a turn, and gives back what a large request or reply made it grow by.
  void reset();

  Service& service;
  Buffer input;
  Output output;
  std::array<Request, kLookahead> requests;
  std::array<Key, kLookahead> keys;
  std::size_t batch_size = 0;
  Words words;
  std::array<std::string_view, 64> parts;  // of the output, for sending
  Attempt attempt;
  Throttle browser_log;
  Throttle inline_log;
  Throttle memory_log;
};

// One client's conversation: bytes in, replies out. It may pause, and is then woken by resume().
class Session {
 public:
  struct Served {
    bool yielded = false;  // whole requests may be left; otherwise it needs more input, or has paused
    Ticket ticket;         // the replies wait for this
  };

  Session(Workspace& workspace, Handle handle);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { release(); }

  // Where to put more input, to be followed by received(), and then by serve() or keep_input().
  // If this is empty the session has paused, or has given up on a request and written the error.
  std::span<char> input_space(Output& output);
  void received(std::size_t bytes) { inbox_.received(workspace_.input, bytes); }
  void keep_input() { inbox_.keep_after(workspace_.input, client_.leaving ? input().size() : 0); }
  std::string_view input() const { return inbox_.view(workspace_.input); }
  // How much of a large value is still to come, as far as there is room for it already.
  std::size_t awaited_bytes() const;
  // The first key in the input. Only a hint, for prefetching.
  Key next_key();

  // Runs requests from the input, for a bounded time and up to a bounded amount of output.
  [[gnu::noinline]] Served serve(Output& output);
  // The input has ended.
  void finish(Output& output);
  // Makes the error its last reply.
  void dismiss(std::string_view error, Output& output);
  void note_eviction(std::size_t held);
  void release();

  // Moves its mail to the output, which must then wait for the ticket.
  Ticket take_mail(Output& output);
  // For a session that is asleep, during another's turn. Any reply goes to its mailbox.
  void run_waiting_request();

  bool is_asleep() const { return client_.wait && client_.wait->asleep; }
  bool waits_for_room() const { return pause_ && pause_->stage == Pause::Stage::Waiting; }
  bool paused() const { return waits_for_room() || is_asleep(); }
  // Lets it try again; or with an error, has it refuse what it was waiting to do.
  void resume(std::string_view refusal);
  // Lets it try again without waiting for its place, now that its replies are gone.
  void reconsider();
  bool is_idle() const { return !pause_ && inbox_.held() == 0 && !client_.transaction && !client_.mailbox; }

  Workspace& workspace() const { return workspace_; }
  Client& client() { return client_; }
  const Client& client() const { return client_; }
  std::size_t kept_input() const { return inbox_.size(); }
  Holding holding() const;

 private:
  using Request = Workspace::Request;
  // Why it has paused, and what came of that. This lasts until the thing is done or given up.
  struct Pause {
    enum class Reason : std::uint8_t { RoomToReceive, RoomToRun };
    enum class Stage : std::uint8_t { Waiting, Granted, Cancelled };

    Reason reason;
    Stage stage = Stage::Waiting;
    std::string_view refusal;
    std::size_t asked = 0;
    std::chrono::nanoseconds script_time{};
  };
  using Reason = Pause::Reason;

  Pause* pause_for(Reason reason) const {
    return pause_ && pause_->reason == reason ? pause_.get() : nullptr;
  }
  Service& service() const { return workspace_.service; }
  Inbox::Expected expected_input() const;
  std::size_t choose_dialect(std::string_view input);
  bool parse_batch(std::string_view& input, Reply& reply);
  template <typename Parser>
  [[gnu::flatten, gnu::noinline]] Parsed parse_ahead(Parser& parser, std::string_view input);
  bool execute(const Request& request, Key& key, Reply& reply);
  [[gnu::cold, gnu::noinline]] bool resume_request(const Call& call);
  [[gnu::cold, gnu::noinline]] bool settle_failure(const Call& call);
  [[gnu::noinline]] bool follow_up(const Call& call, Output::Mark start);
  bool end_request(Output& output, Output::Mark start);
  bool accepts_line(const CommandSpec& spec, Args args, Reply& reply);
  [[gnu::cold, gnu::noinline]] void refuse_line(const CommandSpec& spec, Args args, Reply& reply);
  void pause(Reason reason, Need need);
  void pause_or_skip(Reason reason, const Need& need, std::optional<std::string_view> unfinished,
                     Output& output);

  Workspace& workspace_;
  Client client_;
  Inbox inbox_;
  std::unique_ptr<Pause> pause_;
  [[no_unique_address]] RespParser resp_parser_;
  Inbox::Habit habit_;
  LineParser line_parser_;
};

}  // namespace miftah
