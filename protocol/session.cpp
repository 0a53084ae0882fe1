#include "protocol/session.hpp"

#include <spdlog/spdlog.h>

#include "protocol/diagnosis/stopwatch.hpp"
#include "protocol/text.hpp"

namespace miftah {
namespace {

constexpr std::chrono::microseconds kTimeSlice{300};
constexpr std::size_t kWordsAhead = 1024;
constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

Workspace::Workspace(Service& the_service)
    : service(the_service),
      input(service.store.memory()),
      output(service.store.memory()),
      words(&service.store.memory()),
      attempt(service.store.memory()) {
  input.reserve(Inbox::kSharedBytes);
  words.reserve(2 * kWordsAhead);
  reset();
}

void Workspace::reset() {
  input.truncate(0);
  words.clear();
  if (words.capacity() > kKeptWords) words = Words(words.get_allocator());
  output.rewind({});
  if (output.text().capacity() == kOutputBytes) return;
  output.text().release();
  output.text().reserve(kOutputBytes, Buffer::Booking::Overdraw);
}

Session::Session(Workspace& workspace, Handle handle) : workspace_(workspace) {
  service().tick();
  client_.id = ++service().statistics.connections;
  client_.handle = handle;
  client_.connected_at = client_.active_at = service().store.now();
  client_.mode.authenticated = service().settings.password.empty();
  if (service().settings.inline_redis) client_.mode.dialect = Dialect::Resp2;
}

// Input

std::span<char> Session::input_space(Output& output) {
  if (client_.leaving) inbox_.release();
  const bool is_behind =
      !output.empty() || client_.wait;  // whole requests may be waiting too, until the client reads
  Inbox::Expected expected =
      is_behind || client_.leaving ? Inbox::Expected{.is_behind = true} : expected_input();
  expected.queued = client_.transaction ? client_.transaction->queue_bytes() : 0;
  const Pause* pause = pause_for(Reason::RoomToReceive);
  Inbox::Space space;
  if (pause == nullptr || pause->refusal.empty()) {
    const bool granted = pause != nullptr && pause->stage == Pause::Stage::Granted;
    space = inbox_.make_space(workspace_.input, service().room, client_.handle, expected, granted);
  }
  if (space.bytes.empty()) {
    pause_or_skip(Reason::RoomToReceive, space.need, is_behind ? std::nullopt : std::optional(input()),
                  output);
  } else if (pause != nullptr) {
    pause_.reset();
  }
  return space.bytes;
}

Inbox::Expected Session::expected_input() const {
  const bool large = resp_parser_.awaits_last_value() && resp_parser_.awaited_bytes() >= kBlobBytes;
  return {.size = resp_parser_.awaited_bytes(),
          .is_large_value = large,
          .is_stored_in_place = large && !client_.queueing() && RespParser::peek(input()).is(kStoresValue),
          .habit = habit_};
}

Holding Session::holding() const {
  Holding holding{.input = inbox_.held() + (client_.wait ? client_.wait->bytes() : 0)};
  if (is_asleep()) holding.lasting = std::exchange(holding.input, 0);
  if (client_.transaction) {
    holding.input += client_.transaction->queue_bytes();
    holding.lasting += client_.transaction->watch_bytes();
  }
  if (client_.mailbox) holding.output = holding.unsent = holding.mail = client_.mailbox->mail.size();
  return holding;
}

std::size_t Session::awaited_bytes() const {
  return std::min(std::max(resp_parser_.awaited_bytes(), inbox_.size()) - inbox_.size(), inbox_.room());
}

Key Session::next_key() {
  Words& words = workspace_.words;
  words.clear();
  const Parsed parsed = client_.mode.dialect == Dialect::Line ? LineParser().parse(input(), false, words)
                                                              : RespParser().parse(input(), false, words);
  return parsed.spec != nullptr ? first_key(client_.mode.db, *parsed.spec, words) : Key();
}

// Returns how many bytes of blanks and byte-order marks come before the first request.
std::size_t Session::choose_dialect(std::string_view input) {
  if (client_.mode.dialect != Dialect::Unknown) return 0;
  std::string_view rest = input;
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  rest.remove_prefix(std::min(rest.find_first_not_of(kBlanks), rest.size()));
  if (rest != "*" && !(rest.size() < kByteOrderMark.size() && kByteOrderMark.starts_with(rest))) {
    const bool is_resp = rest.size() > 1 && rest[0] == '*' && rest[1] >= '0' && rest[1] <= '9';
    client_.mode.dialect = is_resp ? Dialect::Resp2 : Dialect::Line;
  }
  return input.size() - rest.size();
}

// Requests

Session::Served Session::serve(Output& output) {
  Store& store = service().store;
  const std::string_view all = input();
  std::string_view rest = all.substr(choose_dialect(all));
  const std::chrono::microseconds start = service().tick();
  const std::size_t enough = output.size() + service().room.allowance();
  if (&output == &workspace_.output) output.lend(enough + enough / 4 + kKiB);
  Reply reply(output, client_.mode.dialect);
  Served served;
  if (client_.mailbox) served.ticket = take_mail(output);
  workspace_.attempt.session = this;
  client_.active_at = store.now();
  const Store::Offer offer(store, inbox_.blob());

  Stopwatch stopwatch(workspace_, client_, start);
  const auto may_go_on = [&] { return !rest.empty() && !client_.leaving && !served.yielded; };
  while (client_.mode.dialect != Dialect::Unknown && may_go_on() && !paused() && parse_batch(rest, reply)) {
    store.visit_ahead({workspace_.keys.data(), workspace_.batch_size}, [&](std::size_t i) {
      const Request& request = workspace_.requests[i];
      const std::uint64_t long_steps = store.counters().long_steps;
      const std::size_t earlier_output = output.size();
      if (!execute(request, workspace_.keys[i], reply)) {
        served.yielded = true;
        return false;
      }
      rest.remove_prefix(request.length);
      habit_.note(request.length);
      const bool may_be_slow = request.spec->is(kSlow | kHasSubcommands) ||
                               store.counters().long_steps != long_steps ||
                               request.length + output.size() - earlier_output >= stopwatch.long_message();
      const bool is_full = output.size() >= enough;
      if (may_be_slow || is_full || i + 1 == workspace_.batch_size) {
        const bool is_late = std::chrono::abs(stopwatch.read_after(i, may_be_slow) - start) > kTimeSlice;
        served.yielded = !rest.empty() && (is_full || is_late);
      }
      return may_go_on();
    });
  }

  inbox_.keep_after(workspace_.input, all.size() - (client_.leaving ? 0 : rest.size()));
  served.ticket |= service().ticket();
  service().wrote = service().saw_data = false;
  return served;
}

// False if nothing more can be run for now.
bool Session::parse_batch(std::string_view& input, Reply& reply) {
  const bool is_line = client_.mode.dialect == Dialect::Line;
  try {
    const Parsed first = is_line ? parse_ahead(line_parser_, input) : parse_ahead(resp_parser_, input);
    if (first.outcome != Parse::Malformed) return first.outcome == Parse::Complete;
    if (is_line) {
      reply.error(first.error);
      service().diagnosis->note_bad_request(reply);
    } else {
      const std::string cause =
          fmt::format(fmt::runtime(first.error), printable(input.substr(first.length, 1)));
      dismiss("ERR Protocol error: " + cause, reply.output());
    }
    input.remove_prefix(first.length);
    return true;
  } catch (const NoRoom& shortage) {  // for the list of words
    resp_parser_ = {};
    pause_or_skip(Reason::RoomToRun, {.bytes = shortage.bytes}, input, reply.output());
    workspace_.batch_size = 0;
    return !paused();
  }
}

// Fills the batch with whole requests and their keys, and returns how the first one parsed. The others get a
// fresh parser: whatever is not run is parsed again, and reported, in its own turn.
template <typename Parser>
Parsed Session::parse_ahead(Parser& parser, std::string_view input) {
  Words& words = workspace_.words;
  words.clear();
  const bool before_auth = !client_.mode.authenticated;
  const Parsed first = parser.parse(input, before_auth, words);
  std::size_t count = 0;
  std::size_t first_word = 0;
  for (Parsed parsed = first; parsed.outcome == Parse::Complete;) {
    const CommandSpec& spec = parsed.spec != nullptr ? *parsed.spec : spec_of(0);
    const Args args = Args(words).subspan(first_word);
    workspace_.requests[count] = {&spec, static_cast<std::uint32_t>(first_word),
                                  static_cast<std::uint32_t>(args.size()), parsed.length};
    workspace_.keys[count++] = first_key(client_.mode.db, spec, args);
    input.remove_prefix(parsed.length);
    first_word += args.size();
    if (input.empty() || before_auth || count == kLookahead || first_word > kWordsAhead) break;
    try {
      parsed = Parser().parse({input.data(), std::min(input.size(), kBlobBytes)}, false, words);
    } catch (const NoRoom&) {
      break;
    }
  }
  workspace_.batch_size = count;
  return first;
}

// False if the request is still to run.
bool Session::execute(const Request& request, Key& key, Reply& reply) {
  if (request.words == 0) return true;
  const CommandSpec& spec = *request.spec;
  const Args args(workspace_.words.data() + request.first_word, request.words);
  if (client_.mode.dialect == Dialect::Line && !accepts_line(spec, args, reply)) return true;

  client_.last_command = spec.id;
  key.db = client_.mode.db;  // a SELECT earlier in the batch may have changed it
  if (spec.effect == Effect::Adds || spec.is(kRunsCommands)) service().room.prepare_write(request.length);
  const Call call{service(), workspace_.attempt, client_, reply, spec, args, key};
  call.attempt.script_time = {};
  const Output::Mark start = reply.output().mark();
  const bool is_resumed = pause_for(Reason::RoomToRun) != nullptr;
  if (!(is_resumed ? resume_request(call) : call.attempt.run(call) || settle_failure(call))) return false;
  const bool is_plain = !client_.wait && !client_.mailbox && client_.mode.replies == Client::Replies::On;
  return (is_plain && !service().has_ready_keys) || follow_up(call, start);
}

bool Session::accepts_line(const CommandSpec& spec, Args args, Reply& reply) {
  const std::size_t given = args.size() - 1;
  reply.set_usage(spec.usage);
  if (!spec.usage.empty() && given == spec.min_args && args.back().size() <= kMaxValueBytes) [[likely]] {
    return true;
  }
  if (spec.is(kLineOnly) && spec.takes(given)) return true;
  refuse_line(spec, args, reply);
  return false;
}

// Leaving

void Session::finish(Output& output) {
  const std::string_view rest = input();
  const bool is_resp = client_.mode.dialect == Dialect::Resp2 || client_.mode.dialect == Dialect::Resp3;
  if (!client_.leaving && !is_resp && rest.find_first_not_of(kBlanks) != std::string_view::npos) {
    const bool lone_cr = rest.find('\r') < rest.find_last_not_of(kBlanks);
    dismiss(lone_cr ? "ERR the last line has no newline, so it was not run; CR alone does not end a line"
                    : "ERR the last line has no newline and may have been cut off, so it was not run",
            output);
  }
  client_.leaving = true;
}

void Session::dismiss(std::string_view error, Output& output) {
  choose_dialect(input());
  output.secure(error.size() + 64);
  Reply(output, client_.mode.dialect == Dialect::Unknown ? Dialect::Line : client_.mode.dialect).error(error);
  client_.leaving = true;
  client_.transaction.reset();
  client_.wait.reset();
  pause_.reset();
}

void Session::note_eviction(std::size_t held) {
  ++service().statistics.evicted_clients;
  if (workspace_.memory_log.allows())
    spdlog::warn("client buffers are out of memory: dropped a client that held {} bytes", held);
}

void Session::release() {
  client_.leaving = true;
  client_.transaction.reset();
  service().forget(client_);
  client_.wait.reset();
  client_.mailbox.reset();
  inbox_.release();
  pause_.reset();
}

}  // namespace miftah
