#include "reactor/connection.hpp"

#include <cassert>

#include "reactor/address.hpp"

namespace miftah {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kBytesPerSend = kMiB;
constexpr std::size_t kShortInput = 512;
// Closing a socket with unread input sends a reset, which can destroy the last replies.
constexpr auto kLinger = 10s;
// A surplus client has this long to show its dialect, and as long again to leave.
constexpr auto kSurplusWait = 100ms;
constexpr std::string_view kTooManyClients = "ERR max number of clients reached";

}  // namespace

static_assert(sizeof(Connection) <= 184, "an idle connection should cost little");

Connection::Connection(Descriptor socket, Workspace& shared, bool surplus)
    : surplus_(surplus), socket_(std::move(socket)), session_(shared, socket_.descriptor()) {
  ++(surplus ? service().statistics.rejected_connections : service().statistics.connected_clients);
  if (surplus) deadline_ = Clock::now() + kSurplusWait;
}

Connection::~Connection() {
  if (is_client()) --service().statistics.connected_clients;
}

Connection::Turn Connection::advance() {
  switch (state_) {
    case State::Reading: return serve_requests();
    case State::Writing: return drain_replies();
    case State::Closed: return discard_input();
  }
  return Turn::Finished;
}

// Reading

Connection::Turn Connection::serve_requests() {
  if (session_.is_asleep() && socket_.may_have_hung_up() && socket_.has_hung_up()) return Turn::Finished;
  if (session_.client().mailbox) return deliver_mail();
  if (session_.is_asleep() && !session_.waits_for_room() && socket_.readable()) return read_on();
  if (session_.paused()) return socket_.was_reset() ? Turn::Finished : Turn::Waiting;
  if (!backlog_ && !socket_.readable() && !socket_.ended()) return Turn::Waiting;
  if (!backlog_) receive(workspace().output);
  const Ticket ticket = run_requests(workspace().output);
  return socket_.broken() ? Turn::Finished : deliver(ticket);
}

Ticket Connection::run_requests(Output& output) {
  if (socket_.broken() || session_.paused()) return {};

  if (surplus_) session_.dismiss(kTooManyClients, output);
  const bool was_short = session_.input().size() < kShortInput;
  const Session::Served served = session_.serve(output);
  backlog_ = served.yielded || session_.paused();
  sends_little_ = was_short && session_.input().empty();
  if (socket_.ended() && !backlog_) session_.finish(output);
  socket_.gather_input(session_.awaited_bytes());
  return served.ticket;
}

// A blocked client's hang-up cannot arrive before what it sent earlier has been taken.
Connection::Turn Connection::read_on() {
  receive(workspace().output);
  session_.keep_input();
  return socket_.ended() ? Turn::Finished : deliver({});
}

// Requests are run too, or a flood of mail would keep the client from unsubscribing.
Connection::Turn Connection::deliver_mail() {
  keep_unsent();
  unsent_->is_only_mail = session_.paused() || !(backlog_ || socket_.readable() || socket_.ended());
  if (!unsent_->is_only_mail && !backlog_) receive(unsent_->output);
  unsent_->ticket = session_.take_mail(unsent_->output);
  if (!unsent_->is_only_mail) unsent_->ticket |= run_requests(unsent_->output);
  return drain_replies();
}

void Connection::keep_unsent() {
  unsent_ = std::make_unique<Unsent>(service().store.memory());
  state_ = State::Writing;
}

std::optional<Key> Connection::read_ahead() {
  if (state_ != State::Reading || !sends_little_ || !session_.is_idle() || !socket_.readable())
    return std::nullopt;
  receive(workspace().output, kShortInput);
  backlog_ = !socket_.readable();  // if the read was cut short, the turn reads the rest
  const Key key = session_.next_key();
  session_.keep_input();
  return key;
}

void Connection::receive(Output& output, std::size_t at_most) {
  if (!socket_.readable()) return;
  const std::span<char> space = session_.input_space(output);
  if (space.empty()) return;
  const std::size_t got = socket_.receive(space.first(std::min(space.size(), at_most)));
  session_.received(got);
  service().statistics.input_bytes += got;
}

// Sends the workspace's output at once if it may, and keeps whatever is left.
Connection::Turn Connection::deliver(Ticket ticket) {
  Output& output = workspace().output;
  const bool may_send = service().gate(ticket) == Gate::Open;
  if (may_send && !send(output)) return Turn::Finished;
  if (output.empty()) return after_replies();

  keep_unsent();
  unsent_->ticket = ticket;
  unsent_->output.take_from(output, Workspace::kOutputBytes);
  return may_send ? Turn::Yielded : Turn::Held;
}

Connection::Turn Connection::after_replies() {
  if (session_.client().leaving) {
    close();
    return discard_input();
  }
  const bool has_input = (backlog_ && !session_.is_asleep()) || socket_.readable() || socket_.ended();
  return has_input || session_.client().mailbox ? Turn::Yielded : Turn::Waiting;
}

// Writing

Connection::Turn Connection::drain_replies() {
  assert(unsent_);
  switch (service().gate(unsent_->ticket)) {
    case Gate::Wait: return Turn::Held;
    case Gate::Lost: close(); return discard_input();  // no replies, as after a crash
    case Gate::Open: break;
  }
  if (!send(unsent_->output)) return Turn::Finished;
  if (!unsent_->output.empty()) return socket_.writable() ? Turn::Yielded : absorb_input();
  if (!unsent_->is_only_mail) session_.reconsider();
  unsent_.reset();
  state_ = State::Reading;
  return after_replies();
}

// False if the replies can never be sent.
bool Connection::send(Output& output) {
  if (output.empty()) return true;
  const std::span<std::string_view> parts = workspace().parts;
  const std::size_t sent = socket_.send(parts.first(output.gather(parts)), kBytesPerSend);
  output.consume(sent);
  service().statistics.output_bytes += sent;
  return !socket_.broken();
}

// Some clients send a whole pipeline before they read, and would deadlock unless their input is taken. It is
// kept as requests or as replies, whichever is smaller.
Connection::Turn Connection::absorb_input() {
  Output& output = unsent_->output;
  const Client& client = session_.client();
  if (!socket_.readable() || session_.paused() || !(client.mode.authenticated || client.leaving))
    return Turn::Waiting;
  backlog_ = true;
  receive(output);
  if (session_.input().size() > holding().unsent && !session_.paused()) {
    unsent_->ticket |= session_.serve(output).ticket;
  } else {
    session_.keep_input();
  }
  return socket_.broken() ? Turn::Finished : Turn::Yielded;
}

// Closed

void Connection::close() {
  if (is_client()) --service().statistics.connected_clients;
  state_ = State::Closed;
  unsent_.reset();
  session_.release();
  socket_.gather_input(0);
  if (socket_.ended()) return;
  socket_.shut_down_writing();
  deadline_ = Clock::now() + (surplus_ ? kSurplusWait : kLinger);
}

Connection::Turn Connection::discard_input() {
  receive(workspace().output);
  session_.keep_input();
  if (socket_.ended()) return Turn::Finished;
  return socket_.readable() ? Turn::Yielded : Turn::Waiting;
}

void Connection::drop(std::string_view error) {
  if (state_ == State::Closed) return;
  if (state_ == State::Reading && !error.empty()) {
    Output last_words(service().store.memory());
    session_.dismiss(error, last_words);
    send(last_words);
  }
  close();
}

void Connection::time_out() {
  deadline_ = Instant::max();
  state_ == State::Closed ? socket_.give_up() : drop(kTooManyClients);
}

// Facts

Holding Connection::holding() const {
  Holding holding = session_.holding();
  holding.output += unsent_ ? unsent_->output.held() : 0;
  holding.unsent += unsent_ ? unsent_->output.size() : 0;
  if (unsent_ && unsent_->is_only_mail) holding.mail = holding.unsent;
  return holding;
}

Traffic Connection::traffic() const {
  const auto [sent, read] = socket_.peers_progress();
  const bool can_move = socket_.readable() || socket_.writable();  // mail gives even a deaf client turns
  return {sent, read,
          (on_ready_list && can_move && !session_.paused()) || on_held_list ||
              (session_.is_asleep() && !unsent_)};
}

Peer Connection::describe() {
  return {.client = &session_.client(),
          .address = Address::remote_end(socket_.descriptor()).text(),
          .local_address = Address::local_end(socket_.descriptor()).text(),
          .input_bytes = session_.kept_input(),
          .output_bytes = holding().unsent};
}

}  // namespace miftah
