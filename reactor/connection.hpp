#pragma once

#include "protocol/session.hpp"
#include "reactor/executor.hpp"
#include "reactor/socket.hpp"

namespace miftah {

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
    Waiting,  // an event, or to be resumed
    Yielded,  // another turn, since no second edge will come
    Held,     // the journal or the replicas
    Finished,
  };

  // A surplus client, one over --maxclients, is only told so.
  Connection(Descriptor socket, Workspace& shared, bool surplus);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  Turn advance();
  // Takes a short request ahead of its turn, which must follow, and returns its first key.
  std::optional<Key> read_ahead();

  // These two must be followed by a turn. The error is a last reply, where one can still be sent.
  void time_out();
  void drop(std::string_view error = {});

  Instant deadline() const { return deadline_; }
  bool is_client() const { return state_ != State::Closed && !surplus_; }
  bool is_held() const { return unsent_ && service().gate(unsent_->ticket) == Gate::Wait; }
  Holding holding() const;
  Traffic traffic() const;
  Peer describe();
  Socket& socket() { return socket_; }
  Session& session() { return session_; }

  // The loop's own marks, which keep a connection from being on a list twice.
  bool on_ready_list = false;
  bool on_held_list = false;

 private:
  struct Unsent {
    explicit Unsent(Memory& memory) : output(memory) {}
    Output output;
    Ticket ticket;
    bool is_only_mail = false;
  };

  Turn serve_requests();
  Turn drain_replies();
  Turn discard_input();

  Turn read_on();
  Turn deliver_mail();
  Ticket run_requests(Output& output);
  void keep_unsent();
  void receive(Output& output, std::size_t at_most = SIZE_MAX);
  Turn deliver(Ticket ticket);
  bool send(Output& output);
  Turn after_replies();
  Turn absorb_input();
  void close();
  Workspace& workspace() const { return session_.workspace(); }
  Service& service() const { return workspace().service; }

  State state_ = State::Reading;
  bool surplus_;
  bool backlog_ = false;       // the session's input may hold whole requests
  bool sends_little_ = false;  // its last input was short, so the next probably is
  Socket socket_;
  Session session_;
  std::unique_ptr<Unsent> unsent_;  // exactly while Writing
  Instant deadline_ = Instant::max();
};

}  // namespace miftah
