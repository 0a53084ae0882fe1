#include "protocol/replication/replicas.hpp"

#include <spdlog/spdlog.h>

#include "protocol/messaging/messaging.hpp"
#include "store/journal/format.hpp"

namespace miftah {
namespace {

// A shorter run is copied, so that it does not keep a whole chunk alive.
constexpr std::size_t kSharedBytes = 16 * kKiB;

void write_header(Output& output, Piece kind, std::size_t size) {
  if (char* at = output.room(kPieceHeader)) output.wrote(put_piece_header(at, kind, size));
}

// The next step waits until earlier mail is on its way, which keeps a copy within the limit.
bool is_ready_for_more(const Replica& replica) {
  if (!replica.copy || replica.client->killed || replica.client->leaving) return false;
  const std::unique_ptr<Mailbox>& box = replica.client->mailbox;
  return !box || box->mail.size() < Backlog::kChunkBytes;
}

}  // namespace

// Joining and leaving

std::string Replicas::admit(Client& client, const Greeting& greeting) {
  if (!stream_.leads()) stream_.lead();
  send();
  const std::optional<std::uint64_t> era_end = stream_.history().end_of(greeting.era);
  const bool is_behind = era_end && greeting.offset <= std::min(*era_end, stream_.offset());
  const bool resumes = is_behind && greeting.is_exact && greeting.offset >= stream_.backlog.begin();
  if (!is_behind && !greeting.may_lose_data) {
    return "DIVERGED the primary lacks writes that this replica has, as after a restore or the loss of its "
           "data; "
           "REPLICAOF replaces the replica's data with the primary's";
  }
  if (const std::size_t needed = service_.store.memory().stored(); !resumes && needed > greeting.room) {
    return fmt::format("OOM the primary's keys need a maxmemory of about {}mb", needed / kMiB * 8 / 7 + 10);
  }

  auto known = std::ranges::find(all, greeting.endpoint, &Replica::endpoint);
  Replica& replica = known != all.end() ? *known : all.emplace_back(Replica{.endpoint = greeting.endpoint});
  if (replica.client != nullptr) {
    replica.client->killed = true;
    service_.woken.push_back(replica.client->handle);
  }
  replica.client = &client;
  client.is_replica = true;
  replica.copy.reset();
  replica.sent = resumes ? greeting.offset : stream_.offset();
  replica.acknowledged =
      resumes ? std::min(replica.acknowledged, std::optional(greeting.offset)) : std::nullopt;
  ++(resumes ? resumptions : copies);
  spdlog::info("replica {} {}", replica.endpoint.text(), resumes ? "resumes" : "gets a full copy");
  post(replica, resumes ? Piece::Resume : Piece::CopyBegin,
       fmt::format("{} {} {}", service_.store.now(), replica.sent, stream_.history().text()));
  if (resumes) return {};
  replica.copy = std::make_unique<Replica::Copy>(
      service_.store, [this, &replica](const Change& change) { pass_on(replica, change); });
  return {};
}

Replica* Replicas::find(const Client& client) {
  const auto found = std::ranges::find(all, &client, &Replica::client);
  return found == all.end() ? nullptr : &*found;
}

void Replicas::forget(Client& client) {
  Replica* replica = find(client);
  if (replica == nullptr) return;
  spdlog::info("replica {} has disconnected", replica->endpoint.text());
  replica->client = nullptr;
  replica->copy.reset();
}

void Replicas::dismiss_all() {
  for (const Replica& replica : all) {
    if (replica.client == nullptr) continue;
    replica.client->killed = true;
    service_.woken.push_back(replica.client->handle);
  }
  all.clear();
}

// The stream

template <typename Write>
void Replicas::post(Replica& replica, Write write) {
  if (replica.client == nullptr) return;
  const bool saw_data = std::exchange(service_.saw_data, false);  // or it would wait for itself
  service_.messaging().post_office.post(*replica.client, [&](Reply& reply) { write(reply.output()); });
  service_.saw_data = saw_data;
}

void Replicas::post(Replica& replica, Piece kind, std::string_view payload) {
  post(replica, [&](Output& output) {
    write_header(output, kind, payload.size());
    output.append(payload);
  });
}

void Replicas::post_from(Replica& replica, const Backlog& backlog, std::uint64_t offset) {
  if (offset == backlog.end()) return;
  post(replica, [&](Output& output) {
    backlog.for_each_run(offset, [&](Slice run) {
      run.size < kSharedBytes ? output.append(run.view()) : output.append(std::move(run));
    });
  });
}

void Replicas::relay_message(const Call& call) {
  if (all.empty()) return;
  const std::string_view channel = call.args[1];
  const std::size_t size = 1 + varint_size(channel.size()) + channel.size() + call.args[2].size();
  call.attempt.when_undone([this, before = messages_.size()] { messages_.truncate(before); });
  messages_.reserve(kPieceHeader + size);
  char* at = put(put_piece_header(messages_.end(), Piece::Message, size), call.spec.name == "spublish");
  messages_.extend_to(put_bytes(put_text(at, channel), call.args[2]));
}

void Replicas::send() {
  if (!stream_.leads()) return;
  Backlog& backlog = stream_.backlog;
  const bool has_frame = backlog.end() > stream_.offset();
  if (has_frame) backlog.end_frame();
  for (Replica& replica : all) {
    post_from(replica, backlog, std::exchange(replica.sent, backlog.end()));
    if (!messages_.empty()) post(replica, [&](Output& output) { output.append(messages_.view()); });
  }
  messages_.release();
  if (has_frame) stream_.end_frame();
}

void Replicas::send_time() {
  for (Replica& replica : all) post(replica, Piece::Time, std::to_string(service_.store.now()));
}

// Full copies

bool Replicas::can_copy() const {
  return std::ranges::any_of(all, is_ready_for_more);
}

void Replicas::copy_some() {
  const Memory::Overdraft overdraft(service_.store.memory(), true);
  for (Replica& replica : all) {
    if (!is_ready_for_more(replica)) continue;
    send();  // the copy must not overtake the changes before it
    StoreWalk& walk = replica.copy->walk;
    for (std::size_t bytes = 0; bytes < StoreWalk::kStepBytes && !walk.done();) bytes += walk.step();
    flush_copy(replica);
    if (!walk.done()) continue;
    post(replica, Piece::CopyEnd, service_.store.note(Note::Slots));
    replica.copy.reset();
  }
}

// A large string is shared with the store, since there may be no room for it twice.
void Replicas::pass_on(Replica& replica, const Change& change) {
  Backlog& pieces = replica.copy->pieces;
  if (change.kind != Change::Kind::Set || change.bytes.size() <= kMaxChangeValue) return pieces.add(change);
  const Slice value = service_.store.peek(Key(change.db, change.key)).share();
  std::string head(kMaxChangeFraming + change.key.size(), 0);
  in_parts(change, [&](Change part) {
    if (part.kind != Change::Kind::Patch) return pieces.add(part);
    flush_copy(replica);
    const std::size_t size = std::exchange(part.bytes, {}).size();
    std::optional<std::string_view> no_key;
    const std::string_view before(head.data(), put_varint(encode(part, head.data(), no_key) - 1, size));
    post(replica, [&](Output& output) {
      write_header(output, Piece::Copy, before.size() + size);
      output.append(before);
      output.append(Slice{Blob(value.blob.run()), value.offset + part.number, size});
    });
  });
}

void Replicas::flush_copy(Replica& replica) {
  Backlog& pieces = replica.copy->pieces;
  post_from(replica, pieces, pieces.begin());
  pieces.restart_at(0);
}

}  // namespace miftah
