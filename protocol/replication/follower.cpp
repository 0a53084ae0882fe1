#include "protocol/replication/follower.hpp"

#include <spdlog/spdlog.h>

#include "protocol/messaging/messaging.hpp"
#include "protocol/text.hpp"
#include "store/journal/compactor.hpp"

namespace miftah {
namespace {

std::uint64_t take_number(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(text.size(), word.size() + 1));
  return parse_integer(word).value_or(0);
}

void expect(bool holds) {
  if (!holds) throw std::runtime_error("the primary sent something that makes no sense");
}

}  // namespace

Follower::Follower(Service& service, ChangeStream& stream, Endpoint primary)
    : service_(service), stream_(stream), primary_(std::move(primary)) {}

// The link

// The same keys take a little more or less under another hash seed.
std::size_t Follower::room_for_keys() const {
  const Memory& memory = service_.store.memory();
  return memory.ceiling() + memory.limit / 32;
}

bool Follower::wants_link() const {
  return !service_.journal_fails() && service_.settings.max_memory > too_small_limit_ &&
         Clock::now() >= rests_until_;
}

std::string Follower::greet() {
  const Settings& settings = service_.settings;
  const Store& store = service_.store;
  stage_ = Stage::Greeting;
  awaited_replies_ = settings.password.empty() ? 1 : 2;
  // The note is empty until the first link after being told to follow.
  const bool may_lose_data = service_.journal == nullptr || (store.size() == 0 && !service_.is_loading) ||
                             store.note(Note::Followed) != primary_.text();
  const bool is_exact = stream_.is_exact() && (!service_.is_loading || has_whole_copy_);
  return auth_request(settings) +
         encode_request({"REPLCONF", "FOLLOW", settings.announce ? settings.announce->host : "",
                         std::to_string(settings.announce ? settings.announce->port : settings.port),
                         stream_.history().era_at(stream_.offset()), std::to_string(stream_.offset()),
                         is_exact ? "1" : "0", may_lose_data ? "1" : "0", std::to_string(room_for_keys())});
}

std::expected<std::size_t, std::string> Follower::take(std::string_view input) {
  std::string_view rest = input;
  for (; awaited_replies_ > 0; --awaited_replies_) {
    const std::size_t end = rest.find("\r\n");
    if (!rest.empty() && !rest.starts_with('+') && !rest.starts_with('-'))
      return std::unexpected("it is no miftah");
    if (end == std::string_view::npos) return input.size() - rest.size();
    if (rest.starts_with('-'))
      return std::unexpected("it answers " + printable(rest.substr(1, end - 1), kKiB));
    rest.remove_prefix(end + 2);
  }
  if (service_.journal_fails()) return std::unexpected("the journal here is failing");
  std::string error;
  try {
    for (; const auto piece = PieceView::at_front_of(rest); rest.remove_prefix(piece->whole.size()))
      take_piece(*piece);
  } catch (const std::bad_alloc&) {
    const Memory& memory = service_.store.memory();
    const bool keys_fill_it = memory.stored() > memory.buffers();  // and not clients, who may yet give way
    if (stage_ == Stage::Copying && keys_fill_it) too_small_limit_ = service_.settings.max_memory;
    rests_until_ = Clock::now() + std::chrono::seconds(2);
    error = fmt::format("its data needs a maxmemory of more than {}mb", service_.settings.max_memory / kMiB);
  } catch (const std::runtime_error& failure) {
    error = failure.what();
  }
  service_.tick();
  if (service_.has_ready_keys) service_.messaging().blocking.serve_ready();
  if (!error.empty()) return std::unexpected(error);
  return input.size() - rest.size();
}

void Follower::hang_up(std::string_view reason) {
  if (stage_ == Stage::Following) down_since_ = service_.store.now();
  stage_ = Stage::Down;
  stream_.backlog.cut_back(stream_.offset());
  applier_.reset();
  written_.reset();
  safe_ = acknowledged_ = std::nullopt;
  if (std::exchange(failure_, reason) != reason)
    spdlog::warn("not following {}: {}", primary_.text(), reason);
}

// Pieces

void Follower::take_piece(const PieceView& piece) {
  expect((stage_ == Stage::Greeting) == (piece.kind == Piece::Resume || piece.kind == Piece::CopyBegin));
  std::string_view payload = piece.payload();
  switch (piece.kind) {
    case Piece::Resume:
    case Piece::CopyBegin: return begin(piece.kind, payload);
    case Piece::Changes:
    case Piece::FrameEnd:
      expect(piece.whole.size() <= Backlog::kChunkBytes);
      with_room([&] { stream_.backlog.add_piece(piece.whole); });
      return piece.kind == Piece::FrameEnd ? apply_frame() : void();
    case Piece::Copy: expect(stage_ == Stage::Copying); return apply(payload);
    case Piece::CopyEnd: expect(stage_ == Stage::Copying); return end_copy(payload);
    // It may have been long on its way, so it can only show that the clock here is behind.
    case Piece::Time:
      return service_.clock.set(
          std::max(take_number(payload), static_cast<Millis>(service_.tick().count() / 1000)));
    case Piece::Message: return deliver(payload);
  }
  expect(false);
}

void Follower::begin(Piece kind, std::string_view payload) {
  Store& store = service_.store;
  const Millis time = take_number(payload);
  const std::uint64_t offset = take_number(payload);
  if (kind == Piece::CopyBegin) {
    if (service_.compactor != nullptr && !service_.compactor->begin_import()) {
      throw std::runtime_error("the journal here cannot take a full copy");
    }
    service_.is_loading = true;
    has_whole_copy_ = false;
    for (Db db = 0; db < kDatabases; ++db) store.flush(db);
    stream_.backlog.restart_at(offset);
  }
  service_.clock.set(time);
  stream_.join(History::parse(payload), offset);
  store.set_note(Note::Followed, primary_.text());
  applier_.emplace(store);
  stage_ = kind == Piece::CopyBegin ? Stage::Copying : Stage::Following;
  failure_.clear();
  spdlog::info("following {}, {}", primary_.text(),
               kind == Piece::CopyBegin ? "with a full copy" : "from where it left off");
}

void Follower::end_copy(std::string_view slots) {
  service_.store.set_note(Note::Slots, slots);
  stream_.note_offset();
  if (service_.compactor != nullptr) service_.compactor->end_import();
  stage_ = Stage::Following;
  has_whole_copy_ = true;
}

// Only the primary expires and evicts, so all that can give way here is what has been flushed, and the
// backlog.
template <typename Work>
void Follower::with_room(Work work) {
  for (bool is_last_try = false;;) {
    try {
      return work();
    } catch (const NoRoom&) {
      if (service_.store.has_begun()) throw;
      const std::uint64_t oldest = stream_.backlog.begin();
      if (!service_.store.free_some_flushed())
        stream_.backlog.forget_before(std::min(oldest + Backlog::kChunkBytes, stream_.offset()));
      if (!service_.store.has_flushed() && stream_.backlog.begin() == oldest &&
          std::exchange(is_last_try, true))
        throw;
    }
  }
}

// While a copy comes in nobody looks, so nothing need be undone.
void Follower::apply_frame() {
  const auto apply_all = [&] {
    stream_.backlog.for_each_run(stream_.offset(), [&](const Slice& run) {
      for (std::string_view rest = run.view(); const auto piece = PieceView::at_front_of(rest);) {
        apply(piece->payload());
        rest.remove_prefix(piece->whole.size());
      }
    });
  };
  if (stage_ == Stage::Copying) {
    apply_all();
  } else {
    with_room([&] {
      applier_.emplace(service_.store);
      service_.store.as_one(apply_all);
    });
  }
  stream_.end_frame();
}

void Follower::apply(std::string_view changes) {
  Store& store = service_.store;
  store.set_time(0);
  store.set_ceiling(room_for_keys());
  expect(for_each_change(changes, store, [&](const Change& change, const Key& key) {
    expect(change.kind != Change::Kind::Note);
    with_room([&] { applier_->apply(change, key); });
    if (stage_ == Stage::Copying && service_.journal != nullptr) service_.journal->copy(change);
  }));
}

void Follower::deliver(std::string_view message) {
  std::string_view channel;
  expect(!message.empty());
  const auto kind = message.front() != 0 ? Channels::Kind::Shard : Channels::Kind::Channel;
  message.remove_prefix(1);
  expect(take_text(message, channel));
  if (service_.uses_messaging()) service_.messaging().channels.publish(kind, channel, message);
}

// Acknowledging

void Follower::note_commit() {
  const Journal* journal = service_.journal;
  if (journal != nullptr && !journal->accepts_writes()) return;
  if (service_.is_loading && has_whole_copy_) {
    service_.is_loading = false;
    spdlog::info("the full copy is complete: {} keys", service_.store.size());
  }
  if (stage_ != Stage::Following) return;
  // One at a time, or under steady writes with --fsync always the newest would never be safe.
  for (int round = 0; round < 2; ++round) {
    if (!written_) written_ = {stream_.offset(), journal != nullptr ? journal->ticket(true) : Ticket()};
    if (service_.gate(written_->ticket) != Gate::Open) return;
    safe_ = std::exchange(written_, std::nullopt)->offset;
  }
}

bool Follower::has_news() const {
  return safe_ != acknowledged_;
}

std::string Follower::acknowledge() {
  acknowledged_ = safe_;
  return safe_ ? encode_request({"REPLCONF", "ACK", std::to_string(*safe_), std::to_string(priority())}) : "";
}

}  // namespace miftah
