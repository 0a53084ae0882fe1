#include "protocol/diagnosis/diagnosis.hpp"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <ranges>

#include "protocol/handler.hpp"
#include "protocol/text.hpp"

namespace miftah {
namespace {

constexpr std::size_t kCommandsUnderSuspicion = 4096;
constexpr std::size_t kMostUnknownNames = 64;
constexpr std::size_t kLongestName = 32;

std::size_t table_size() {
  std::size_t size = 1;
  for (const CommandSpec& spec : all_commands()) size += 1 + subcommands_of(spec).size();
  return size;
}

// A password that is sent in place of a command must not reach the log.
bool may_be_logged(std::string_view name, std::string_view password) {
  const std::string lower = lowered(name.substr(0, kLongestName + 1));
  return !name.empty() && name.size() <= kLongestName && !lower.starts_with("auth") &&
         lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz._-") == std::string::npos &&
         (password.empty() || !lower.contains(lowered(password)));
}

}  // namespace

Diagnosis::Diagnosis(Service& service)
    : slow_log(service), service_(service), monitors_(service), kept_(table_size()), tentative_(kept_) {
  service.statistics.calls.resize(table_size());
}

// Commands

void Diagnosis::run(const Call& call) {
  if (!std::exchange(in_attempt_, true)) first_slow_id_ = slow_log.next_id();
  service_.follows_commands = true;
  // As in Valkey, a script is shown before its commands, EXEC after them, and a blocked command once.
  const bool is_shown = !monitors_.empty() && !call.client.wait;
  const bool is_script = call.spec.is(kRunsCommands) && !call.spec.is(kEndsTransaction);
  if (is_shown && is_script) monitors_.show(call);
  const bool is_inner = call.args.data() != call.attempt.request->args.data();
  is_inner && (call.spec.is(kSlow) || times_each_command()) ? run_timed(call) : run_handler(call);
  if (is_shown && !is_script) monitors_.show(call);
  ++tentative_.row(call.spec.id).calls;
  if (call.reply.has_error()) note_failure(call);
}

// The store's time must stand still within a transaction, so this does not tick.
void Diagnosis::run_timed(const Call& call) {
  const std::chrono::microseconds start = service_.clock.now();
  run_handler(call);
  const std::chrono::microseconds time = service_.clock.now() - start;
  tentative_.row(call.spec.id).time += time;
  if (suspicion_ > 0) --suspicion_;
  if (!slow_log.is_slow(time)) return;
  const Call& request = *call.attempt.request;
  slow_log.add(request.client, call.spec, call.args, time);
  if (request.spec.is(kEndsTransaction)) not_to_log_ = request.args.data();  // the culprit is known
}

void Diagnosis::end_attempt(bool kept) {
  service_.follows_commands = !monitors_.empty();
  if (!std::exchange(in_attempt_, false)) return;
  if (kept) {
    kept_.add(tentative_);
  } else {
    slow_log.rewind(first_slow_id_);
    not_to_log_ = nullptr;
  }
  tentative_.clear();
  monitors_.end_attempt(kept);
}

void Diagnosis::note_time(const Stretch& stretch) {
  const bool is_excused = std::exchange(not_to_log_, nullptr) == stretch.last.data() || stretch.last.empty();
  if (!stretch.is_due_to_last) {
    kept_.row(stretch.sampled.id).time += stretch.time;
    // Any of them may have been the slow one. If it comes again, it is caught.
    if (slow_log.is_slow(stretch.time)) suspicion_ = kCommandsUnderSuspicion;
    return;
  }
  if (suspicion_ > 0) --suspicion_;
  const CommandSpec& spec = spec_of(stretch.client.last_command);
  if (is_excused || (stretch.client.queueing() && !spec.is(kNotQueued))) {
    if (spec.is(kEndsTransaction)) kept_.row(spec.id).time += stretch.time;
    return;
  }
  kept_.row(spec.id).time += stretch.time;
  if (!slow_log.is_slow(stretch.time)) return;
  slow_log.add(stretch.client, spec, stretch.last, stretch.time);
  if (spec.is(kEndsTransaction)) suspicion_ = kCommandsUnderSuspicion;
}

// Errors

void Diagnosis::note_failure(const Call& call) {
  const std::string_view code = call.reply.take_error();
  if (call.reply.output().left_out() > 0) return;  // the attempt is about to be undone
  ++tally().row(call.spec.id).failed;
  tally().add_error(code);
}

void Diagnosis::note_rejection(const Call& call) {
  ++tally().row(call.spec.id).rejected;
  tally().add_error(call.reply.take_error());
  // A script that was stopped is refused too, and belongs in the slow log.
  const bool may_have_run =
      call.spec.is(kRunsCommands) && call.client.mode.authenticated && call.spec.takes(call.args.size() - 1);
  if (!in_attempt_ && !may_have_run) not_to_log_ = call.args.data();
}

void Diagnosis::note_bad_request(Reply& reply, Args args) {
  if (reply.has_error()) kept_.add_error(reply.take_error());
  not_to_log_ = args.data();
}

void Diagnosis::note_unknown(std::string_view name, std::string_view parent) {
  if (unknown_names_.size() == kMostUnknownNames) return;
  const std::string shown =
      fmt::format("{}{}{}", parent, parent.empty() ? "" : " ",
                  may_be_logged(name, service_.settings.password) ? lowered(name) : "(redacted)");
  if (!unknown_names_.insert(shown).second) return;
  spdlog::warn("a client sent '{}', which this server does not offer{}", shown,
               unknown_names_.size() == kMostUnknownNames ? "; no more such commands are logged" : "");
}

// Monitors

void Diagnosis::start_monitoring(Client& client) {
  monitors_.add(client);
  service_.follows_commands = true;
}

void Diagnosis::forget(Client& client) {
  monitors_.forget(client);
}

// Statistics

void Diagnosis::list_commands(const Field& field) const {
  const std::vector<std::uint64_t>& plain_calls = service_.statistics.calls;
  const auto end = static_cast<std::uint16_t>(plain_calls.size());
  for (std::uint16_t id = 1; id < end; ++id) {
    const Tally::Row& row = kept_[id];
    const std::uint64_t calls = row.calls + plain_calls[id];
    if (calls == 0 && row.rejected == 0) continue;
    const double mean = calls == 0 ? 0 : static_cast<double>(row.time.count()) / static_cast<double>(calls);
    field(fmt::format("cmdstat_{}", spec_of(id).name),
          fmt::format("calls={},usec={},usec_per_call={:.2f},rejected_calls={},failed_calls={}", calls,
                      row.time.count(), mean, row.rejected, row.failed));
  }
}

void Diagnosis::list_errors(const Field& field) const {
  for (const auto& [code, count] : kept_.errors()) field("errorstat_" + code, fmt::format("count={}", count));
}

std::uint64_t Diagnosis::error_replies() const {
  return std::ranges::fold_left(kept_.errors() | std::views::values, std::uint64_t{0}, std::plus());
}

std::uint64_t Diagnosis::accepted_connections() const {
  return service_.statistics.connections - connections_at_reset_ - service_.statistics.rejected_connections;
}

// The count of connections goes on, since it gives clients their ids.
void Diagnosis::reset_statistics() {
  Statistics& statistics = service_.statistics;
  std::ranges::fill(statistics.calls, 0);
  statistics.work = {};
  statistics.rejected_connections = statistics.evicted_clients = 0;
  statistics.input_bytes = statistics.output_bytes = 0;
  statistics.longest_idle_turn = statistics.longest_busy_turn = statistics.longest_busy_turn_cpu = {};
  connections_at_reset_ = statistics.connections;
  at_reset_ = service_.store.counters();
  kept_.clear();
  tentative_.clear();
}

}  // namespace miftah
