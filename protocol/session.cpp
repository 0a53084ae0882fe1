#include "protocol/session.hpp"

#include <spdlog/spdlog.h>

#include "protocol/text.hpp"

namespace miftah {
namespace {

constexpr std::chrono::microseconds kTimeSlice{300};
// Once the store holds a record this large, any command may have to move one.
constexpr std::size_t kSlowRecordBytes = 32 * kKiB;
constexpr std::size_t kWordsAhead = 1024;
constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The lists of a request's words are memory too, so a small limit allows fewer words.
std::size_t affordable_words(const Memory& memory) {
  return std::clamp(memory.spare() / (4 * sizeof(std::string_view)), 32 * kKiB, Limits().args);
}

void release_if_large(Words& words) {
  if (words.capacity() > 8 * kWordsAhead) Words().swap(words);
}

}  // namespace

Session::Session(Service& service) : service_(service) {
  service.tick();
  client_.id = ++service.statistics.connections;
  client_.connected_at = client_.active_at = service.store.now();
  client_.authenticated = service.password.empty();
}

Session::Served Session::serve(std::string_view input, Output& output) {
  Served served{.consumed = choose_dialect(input)};
  if (client_.dialect == Dialect::Unknown) return served;

  const std::chrono::microseconds start = service_.tick();
  const auto out_of_time = [&] { return std::chrono::abs(service_.tick() - start) > kTimeSlice; };
  const auto must_stop = [&] { return client_.leaving || served.yielded || served.consumed == input.size(); };
  Reply reply(output, client_.dialect, &service_.store.loans());
  client_.active_at = service_.store.now();
  service_.wrote = false;

  for (Batch& batch = service_.batch; !must_stop();) {
    const std::string_view rest = input.substr(served.consumed);
    const Parsed first = client_.dialect == Dialect::Line ? parse_ahead(line_parser_, rest, batch)
                                                          : parse_ahead(resp_parser_, rest, batch);
    if (first.outcome == Parse::NeedMore) break;
    if (first.outcome == Parse::Malformed) {
      report_malformed(first, rest, reply);
      served.consumed += first.length;
    }
    service_.store.visit_ahead({batch.keys.data(), batch.size}, [&](std::size_t i) {
      const Request& request = batch.requests[i];
      execute(request, batch.keys[i], reply);
      served.consumed += request.length;
      const bool check_time = request.spec->is(kSlow) || i + 1 == batch.size ||
                              service_.store.memory().largest >= kSlowRecordBytes;
      served.yielded =
          served.consumed < input.size() && (output.size() >= kOutputBytes || (check_time && out_of_time()));
      return !must_stop();
    });
  }

  release_if_large(service_.batch.words);
  release_if_large(service_.queued_words);
  if (service_.journal != nullptr) served.ticket = service_.journal->ticket(service_.wrote);
  return served;
}

Key Session::next_key(std::string_view input) {
  Words& words = service_.batch.words;
  words.clear();
  const Parsed parsed = client_.dialect == Dialect::Line ? LineParser().parse(input, {}, words)
                                                         : RespParser().parse(input, {}, words);
  return first_key(client_.db, spec_of(parsed.command), words);
}

// Returns how many bytes of blanks and byte-order marks come before the first request.
std::size_t Session::choose_dialect(std::string_view input) {
  if (client_.dialect != Dialect::Unknown) return 0;
  std::string_view rest = input;
  if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  rest.remove_prefix(std::min(rest.find_first_not_of(kBlanks), rest.size()));
  if (rest != "*" && !(rest.size() < kByteOrderMark.size() && kByteOrderMark.starts_with(rest))) {
    const bool is_resp = rest.size() > 1 && rest[0] == '*' && rest[1] >= '0' && rest[1] <= '9';
    client_.dialect = is_resp ? Dialect::Resp2 : Dialect::Line;
  }
  return input.size() - rest.size();
}

// Fills the batch with whole requests and their keys, and returns how the first one parsed. The others get a
// fresh parser: whatever is not run is parsed again, and reported, in its own turn.
template <typename Parser>
Parsed Session::parse_ahead(Parser& parser, std::string_view input, Batch& batch) {
  Words& words = batch.words;
  words.clear();
  const Limits limits{.before_auth = !client_.authenticated,
                      .args = affordable_words(service_.store.memory())};
  const Parsed first = parser.parse(input, limits, words);
  std::size_t count = 0;
  std::size_t first_word = 0;
  for (Parsed parsed = first; parsed.outcome == Parse::Complete;) {
    const CommandSpec& spec = spec_of(parsed.command);
    const Args args = Args(words).subspan(first_word);
    batch.requests[count] = {&spec, static_cast<std::uint32_t>(first_word),
                             static_cast<std::uint32_t>(args.size()), parsed.length};
    batch.keys[count++] = first_key(client_.db, spec, args);
    input.remove_prefix(parsed.length);
    first_word += args.size();
    if (input.empty() || limits.before_auth || count == kLookahead || first_word > kWordsAhead) break;
    parsed = Parser().parse(input, limits, words);
  }
  batch.size = count;
  return first;
}

void Session::execute(const Request& request, Key& key, Reply& reply) {
  if (request.words == 0) return;
  const CommandSpec& spec = *request.spec;
  const Args args(service_.batch.words.data() + request.first_word, request.words);
  if (client_.dialect == Dialect::Line && !accepts_line(spec, args, reply)) return;

  service_.writable = service_.store.accepts_writes();
  client_.last_command = spec.command;
  key.db = client_.db;  // a SELECT earlier in the batch may have changed it
  const Output::Mark before = reply.output().mark();
  dispatch({service_, client_, reply, spec, args, key});

  if (reply.output().overflowed()) [[unlikely]] {
    service_.note_dropped_client("dropped a client", reply.output().held());
    reply.output().rewind(before);
    dismiss(kBudgetSpent, {}, reply.output());
  }
}

bool Session::accepts_line(const CommandSpec& spec, Args args, Reply& reply) {
  const std::size_t given = args.size() - 1;
  reply.set_usage(spec.usage);
  if (!spec.usage.empty() && given == spec.min_args) [[likely]] {
    return true;
  }

  if (!spec.usage.empty()) {
    reply.error(given < spec.min_args ? "ERR missing argument" : "ERR too many arguments");
  } else if (spec.command != Command::Unknown) {
    reply.error(fmt::format("ERR {} is not in the line protocol; use a Redis client", printable(args[0])));
  } else if (is_word(args[0].substr(0, 5), "host:")) {
    if (service_.browser_log.allows()) {
      spdlog::warn("closed a connection that sent Host:, as a web browser does");
    }
    dismiss("ERR this is not an HTTP server", {}, reply.output());
  } else if (args[0].find('\0') != std::string_view::npos) {
    reply.error("ERR unknown command with NUL bytes in it; if this is UTF-16, send UTF-8");
  } else {
    reply.error(fmt::format("ERR unknown command '{}'; HELP lists the commands", printable(args[0])));
  }
  return false;
}

void Session::report_malformed(const Parsed& parsed, std::string_view input, Reply& reply) {
  if (client_.dialect == Dialect::Line) return reply.error(parsed.error);
  const std::string cause =
      fmt::format(fmt::runtime(parsed.error), printable(input.substr(parsed.length, 1)));
  dismiss("ERR Protocol error: " + cause, {}, reply.output());
}

std::optional<Demand> Session::demand_of_write(std::string_view partial) const {
  const bool is_line = client_.dialect == Dialect::Line;
  const Command command = is_line ? LineParser::peek(partial) : RespParser::peek(partial);
  if (!client_.authenticated || spec_of(command).effect != Effect::Adds) return std::nullopt;
  return Store::worst_case(0, is_line ? partial.size() : resp_parser_.awaited_bytes());
}

bool Session::is_storable_write(std::string_view partial) const {
  const std::optional<Demand> demand = demand_of_write(partial);
  return demand && service_.store.could_hold(demand->growth);
}

std::string_view Session::why_no_memory(std::string_view partial) const {
  const std::optional<Demand> demand = demand_of_write(partial);
  if (!demand) return kBudgetSpent;
  if (!service_.store.could_hold(demand->growth)) return kCanNeverFit;
  return service_.store.is_too_full_for(*demand) ? kStoreFull : kBudgetSpent;
}

void Session::finish(std::string_view rest, Output& output) {
  const bool is_resp = client_.dialect == Dialect::Resp2 || client_.dialect == Dialect::Resp3;
  if (!client_.leaving && !is_resp && rest.find_first_not_of(kBlanks) != std::string_view::npos) {
    const bool lone_cr = rest.find('\r') < rest.find_last_not_of(kBlanks);
    dismiss(lone_cr ? "ERR the last line has no newline, so it was not run; CR alone does not end a line"
                    : "ERR the last line has no newline and may have been cut off, so it was not run",
            {}, output);
  }
  client_.leaving = true;
}

void Session::dismiss(std::string_view error, std::string_view input, Output& output) {
  choose_dialect(input);
  Reply(output, client_.dialect == Dialect::Unknown ? Dialect::Line : client_.dialect).error(error);
  client_.leaving = true;
}

}  // namespace miftah
