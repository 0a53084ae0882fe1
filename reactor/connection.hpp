#pragma once

#include "protocol/session.hpp"
#include "reactor/executor.hpp"
#include "reactor/socket.hpp"

namespace miftah {

// The buffers that all connections take turns to use. One owns memory only for what is left after its turn.
struct Workspace {
  static constexpr std::size_t kReadBytes = 128 * kKiB;
  // A partial request up to this size is copied here to be completed; a longer one stays where it is.
  static constexpr std::size_t kCarriedBytes = Limits::kBeforeAuthBytes;
  static constexpr std::size_t kOutputBytes = Session::kOutputBytes + 64 * kKiB;

  explicit Workspace(Service& the_service);
  // Empties the output, and gives back what a large reply made it grow by.
  void reset_output();

  Service& service;
  Buffer input;
  Output output;
  std::array<std::string_view, Socket::kMaxParts> parts;
};

//                 replies left over
//      Reading  --------------------->  Writing
//         |     <---------------------     |
//         |            all sent            |
//         +----------->  Closed  <---------+    QUIT, end of input or an error, once the replies are sent
class Connection {
 public:
  enum class State : std::uint8_t { Reading, Writing, Closed };
  // What a connection needs after its turn.
  enum class [[nodiscard]] Turn : std::uint8_t {
    Waiting,  // an event
    Yielded,  // another turn, since no second edge will come
    Held,     // the journal
    Finished,
  };

  // A surplus client, one over --maxclients, is only told so.
  Connection(Descriptor socket, Workspace& workspace, bool surplus);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void note_events(std::uint32_t events) { socket_.note_events(events); }
  Turn advance();
  // Takes a light client's input ahead of its turn, which must follow, and returns its first key.
  std::optional<Key> read_ahead();

  // Call when deadline() has passed. Like the two after it, it must be followed by a turn.
  void time_out();
  // Gives up its buffers and closes, with the error as a last reply where one can still be sent.
  void drop(std::string_view error = {});
  // Drops it for lack of memory, and tells it the cause.
  Turn out_of_memory();

  // Gives back its buffers' unused room, if there is much.
  bool shrink();

  Instant deadline() const { return deadline_; }
  bool is_client() const { return state_ != State::Closed && !surplus_; }
  bool waits_for_journal() const;
  bool is_uploading() const;
  bool is_silent() const;
  std::size_t held() const {
    return input_.capacity() + session_.held() + (unsent_ ? unsent_->output.held() : 0);
  }
  Peer describe() const;
  int descriptor() const { return socket_.descriptor(); }

  // The loop's own marks, which keep a connection from being on a list twice.
  bool on_ready_list = false;
  bool on_held_list = false;

 private:
  struct Unsent {
    explicit Unsent(Budget& budget) : output(budget) {}
    Output output;
    Ticket ticket;
  };

  Turn serve_requests();
  Turn drain_replies();
  Turn discard_input();

  std::optional<std::string_view> receive(std::size_t at_most);
  void keep(std::string_view input, std::size_t consumed);
  void await_rest();
  Turn deliver(Ticket ticket);
  bool send(Output& output);
  Turn after_replies();
  Turn absorb_input();
  std::string_view unfinished_request() const;
  bool is_sending_write() const { return session_.is_storable_write(unfinished_request()); }
  Gate gate(Ticket ticket) const;
  void close();

  State state_ = State::Reading;
  bool surplus_;
  bool backlog_ = false;  // input_ may hold whole requests
  bool light_ = false;    // its last input was short, so the next probably is
  std::uint16_t stalls_ = 0;
  Socket socket_;
  Workspace& workspace_;
  Session session_;
  Buffer input_;
  std::unique_ptr<Unsent> unsent_;  // exactly while Writing
  Instant deadline_ = Instant::max();
};

}  // namespace miftah
