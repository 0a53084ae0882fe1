#include "reactor/connection.hpp"

#include <spdlog/spdlog.h>

#include <cassert>

#include "reactor/address.hpp"

namespace miftah {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kBytesPerCall = kMiB;
constexpr std::size_t kLightBytes = 512;
constexpr std::size_t kMostGathered = 2 * kMiB;
// When no more input can be taken, no edge will say that memory is free again, so it is tried by the clock.
// A client that reads nothing meanwhile is dropped after a minute.
constexpr auto kStallRetry = 100ms;
constexpr unsigned kMaxStalls = 60s / kStallRetry;
constexpr auto kSilence = 1000ms;
// Closing a socket with unread input sends a reset, which can destroy the last replies.
constexpr auto kLinger = 10s;
// A surplus client has this long to show its dialect, and as long again to leave.
constexpr auto kSurplusWait = 100ms;
constexpr std::string_view kTooManyClients = "ERR max number of clients reached";

}  // namespace

static_assert(sizeof(Connection) <= 200, "an idle connection should cost little");

Workspace::Workspace(Service& the_service)
    : service(the_service), input(service.budget), output(service.budget) {
  std::ignore = input.reserve(kCarriedBytes + kReadBytes, Need::Always);
  reset_output();
}

void Workspace::reset_output() {
  output.rewind({});
  if (output.text().capacity() != kOutputBytes) output.text().renew(kOutputBytes);
}

Connection::Connection(Descriptor socket, Workspace& workspace, bool surplus)
    : surplus_(surplus),
      socket_(std::move(socket)),
      workspace_(workspace),
      session_(workspace.service),
      input_(workspace.service.budget) {
  Statistics& statistics = workspace.service.statistics;
  ++(surplus ? statistics.rejected_connections : statistics.connected_clients);
  if (surplus) deadline_ = Clock::now() + kSurplusWait;
  std::ignore = workspace.service.budget.take(sizeof *this, 0, Need::Always);
}

Connection::~Connection() {
  if (is_client()) --workspace_.service.statistics.connected_clients;
  workspace_.service.budget.give_back(sizeof *this);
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
  if (!backlog_ && !socket_.readable() && !socket_.ended()) return Turn::Waiting;
  const std::optional<std::string_view> input = backlog_ ? input_.view() : receive(kBytesPerCall);
  if (!input) return out_of_memory();
  if (socket_.broken()) return Turn::Finished;

  Output& output = workspace_.output;
  if (surplus_) session_.dismiss(kTooManyClients, *input, output);
  const Session::Served served = session_.serve(*input, output);
  backlog_ = served.yielded;
  light_ = input->size() < kLightBytes && served.consumed == input->size();
  if (socket_.ended() && !backlog_) session_.finish(input->substr(served.consumed), output);
  keep(*input, session_.leaving() ? input->size() : served.consumed);
  await_rest();

  const Turn turn = deliver(served.ticket);
  workspace_.reset_output();
  return turn;
}

std::optional<Key> Connection::read_ahead() {
  if (state_ != State::Reading || !light_ || !input_.empty() || !socket_.readable()) return std::nullopt;
  keep(receive(kLightBytes).value_or(""), 0);
  backlog_ = !socket_.readable();  // if the read was cut short, the turn reads the rest
  return session_.next_key(input_.view());
}

// Reads once, and returns all the input that is not consumed yet; or none if there is no memory for more.
std::optional<std::string_view> Connection::receive(std::size_t at_most) {
  Buffer* buffer = &input_;
  if (input_.size() <= Workspace::kCarriedBytes) {
    buffer = &workspace_.input;
    buffer->truncate(0);
    buffer->extend_to(put_bytes(buffer->end(), input_.view()));
    input_.release();
  } else if (!input_.reserve(Workspace::kReadBytes, is_sending_write() ? Need::Write : Need::Reply)) {
    return std::nullopt;
  }
  const std::size_t got = socket_.receive({buffer->end(), std::min(buffer->room(), at_most)});
  buffer->extend_to(buffer->end() + got);
  workspace_.service.statistics.input_bytes += got;
  return buffer->view();
}

// If input_ is empty, receive() has put the input in the workspace, and the rest must be copied out.
void Connection::keep(std::string_view input, std::size_t consumed) {
  if (input_.empty()) {
    std::ignore = input_.append(input.substr(consumed), Need::Always);  // the loop enforces the budget
  } else {
    input_.consume(consumed);
    if (input_.empty()) input_.release();
  }
}

// Reading a large value packet by packet costs more than copying it, so the kernel is asked to gather it.
// Room for that much is booked first, or stalled uploads could hold memory there that no limit counts.
void Connection::await_rest() {
  const bool under_way = input_.size() > Workspace::kCarriedBytes;
  const std::size_t missing = under_way ? session_.missing_bytes(input_.size()) : 0;
  const auto mebibytes = static_cast<std::uint8_t>(std::min(missing, kMostGathered) / kMiB);
  socket_.gather_input(input_.reserve(mebibytes * kMiB, Need::Optional) ? mebibytes : 0);
}

// Sends the workspace's output at once if it may, and keeps whatever is left.
Connection::Turn Connection::deliver(Ticket ticket) {
  Output& output = workspace_.output;
  const bool may_send = gate(ticket) == Gate::Open;
  if (may_send && !send(output)) return Turn::Finished;
  if (output.empty()) return after_replies();

  unsent_ = std::make_unique<Unsent>(workspace_.service.budget);
  unsent_->ticket = ticket;
  state_ = State::Writing;
  if (!unsent_->output.take_from(output, Workspace::kOutputBytes)) return out_of_memory();
  return may_send ? Turn::Yielded : Turn::Held;
}

Connection::Turn Connection::after_replies() {
  if (session_.leaving()) {
    close();
    return discard_input();
  }
  return backlog_ || socket_.readable() || socket_.ended() ? Turn::Yielded : Turn::Waiting;
}

// Writing

Connection::Turn Connection::drain_replies() {
  assert(unsent_);
  switch (gate(unsent_->ticket)) {
    case Gate::Wait: return Turn::Held;
    case Gate::Lost: drop(); return discard_input();  // no replies, as after a crash
    case Gate::Open: break;
  }
  if (!send(unsent_->output)) return Turn::Finished;
  if (!unsent_->output.empty()) return socket_.writable() ? Turn::Yielded : absorb_input();
  unsent_.reset();
  state_ = State::Reading;
  return after_replies();
}

// False if the replies can never be sent.
bool Connection::send(Output& output) {
  if (output.empty()) return true;
  auto& parts = workspace_.parts;
  const std::size_t count = output.gather(parts);
  if (count == 0) {
    workspace_.service.note_dropped_client("dropped a client whose unsent value changed", output.held());
  }
  const std::size_t sent = socket_.send({parts.data(), count}, kBytesPerCall);
  output.consume(sent);
  workspace_.service.statistics.output_bytes += sent;
  if (sent > 0) stalls_ = 0;
  if (sent > 0 && !output.empty()) session_.note_activity();
  return count > 0 && !socket_.broken();
}

// Some clients send a whole pipeline before they read, and would deadlock unless their input is taken.
Connection::Turn Connection::absorb_input() {
  if (!socket_.readable()) return Turn::Waiting;
  const std::size_t cap =
      session_.client().authenticated ? RespParser::kMaxRequestBytes : Limits::kBeforeAuthBytes;
  const auto input = input_.size() < cap ? receive(kBytesPerCall) : std::nullopt;
  if (!input) {
    deadline_ = std::min(deadline_, Clock::now() + kStallRetry);
    return Turn::Waiting;
  }
  keep(*input, session_.leaving() ? input->size() : 0);
  backlog_ = true;
  return socket_.broken() ? Turn::Finished : Turn::Yielded;
}

Gate Connection::gate(Ticket ticket) const {
  const Journal* journal = workspace_.service.journal;
  return journal == nullptr ? Gate::Open : journal->gate(ticket);
}

bool Connection::waits_for_journal() const {
  return unsent_ && gate(unsent_->ticket) == Gate::Wait;
}

// Closed

void Connection::close() {
  if (is_client()) --workspace_.service.statistics.connected_clients;
  state_ = State::Closed;
  input_.release();
  unsent_.reset();
  session_.release();
  socket_.gather_input(0);
  if (socket_.ended()) return;
  socket_.shut_down_writing();
  deadline_ = Clock::now() + (surplus_ ? kSurplusWait : kLinger);
}

Connection::Turn Connection::discard_input() {
  std::ignore = receive(kBytesPerCall);
  if (socket_.ended()) return Turn::Finished;
  return socket_.readable() ? Turn::Yielded : Turn::Waiting;
}

void Connection::drop(std::string_view error) {
  if (state_ == State::Reading && !error.empty()) {
    Output last_words(workspace_.service.budget);
    session_.dismiss(error, {}, last_words);
    send(last_words);
  }
  close();
}

Connection::Turn Connection::out_of_memory() {
  workspace_.service.note_dropped_client("dropped a client", held());
  drop(session_.why_no_memory(unfinished_request()));
  return Turn::Yielded;
}

bool Connection::shrink() {
  const std::size_t before = held();
  if (input_.shrink()) socket_.gather_input(0);
  if (unsent_) unsent_->output.text().shrink();
  session_.shrink();
  return held() < before;
}

void Connection::time_out() {
  deadline_ = Instant::max();
  if (state_ == State::Reading && surplus_) return drop(kTooManyClients);
  if (state_ == State::Writing && ++stalls_ > kMaxStalls) {
    spdlog::info("dropped a client that has stopped reading its replies");
    return drop();
  }
  if (state_ == State::Closed) socket_.give_up();
}

// Empty if there is none, or if it waits behind whole requests or for the client to read.
std::string_view Connection::unfinished_request() const {
  return backlog_ || !socket_.writable() ? std::string_view() : input_.view();
}

// Behind a backlog the rest is unknown, so the requests on either side of the pause stand for it.
bool Connection::is_uploading() const {
  const bool just_wrote = backlog_ && spec_of(session_.client().last_command).effect == Effect::Adds;
  return socket_.writable() &&
         (just_wrote || session_.is_storable_write(input_.view()) || session_.has_queued_writes());
}

bool Connection::is_silent() const {
  return workspace_.service.store.now() - session_.client().active_at > kSilence.count() &&
         !socket_.moved_data_within(kSilence);
}

Peer Connection::describe() const {
  return {.client = &session_.client(),
          .address = Address::remote_end(descriptor()).text(),
          .local_address = Address::local_end(descriptor()).text(),
          .input_bytes = input_.size(),
          .output_bytes = unsent_ ? unsent_->output.size() : 0};
}

}  // namespace miftah
