#include "protocol/messaging/blocking.hpp"

#include "protocol/messaging/messaging.hpp"
#include "protocol/session.hpp"

namespace miftah {
namespace {

// A longer timeout would overflow the clock, and nobody will see it end.
constexpr Millis kCentury = Millis{100} * 365 * 24 * 3600 * 1000;

}  // namespace

// One client's places in the queues of its keys.
class Blocking::Block : public Wait {
 public:
  Block(Blocking& blocking, Session& waiting, Type wanted)
      : type(wanted),
        session(waiting),
        places_(&blocking.service_.store.memory()),
        timer_(blocking.timers_.end()) {
    ++owner().size_;
  }
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() override {
    leave();
    --owner().size_;
  }

  void join(Db db, const Request& request) {
    Memory& memory = owner().service_.store.memory();
    places_.reserve(request.keys.size());
    for (const std::string_view name : request.keys) {
      const std::uint64_t id = Key(db, name).id();
      const auto found = owner().queues_.find(id);
      if (found != owner().queues_.end() && found->second.blocks.back() == this) continue;  // named twice
      Blocks place({this}, &memory);
      Blocks& blocks = owner().queues_.try_emplace(id, Queue{Blocks(&memory)}).first->second.blocks;
      places_.emplace_back(id, place.begin());
      blocks.splice(blocks.end(), place);
    }
    if (!request.memo.empty()) keep_memo(request.memo);
    if (request.timeout == 0 || request.timeout > kCentury) return;
    timer_ = owner().timers_.emplace(Clock::now() + std::chrono::milliseconds(request.timeout), this);
  }

  void leave() {
    for (const auto& [id, place] : places_) {
      const auto queue = owner().queues_.find(id);
      queue->second.blocks.erase(place);
      if (queue->second.blocks.empty()) owner().queues_.erase(queue);
    }
    places_.clear();
    if (timer_ != owner().timers_.end()) owner().timers_.erase(std::exchange(timer_, owner().timers_.end()));
  }
  bool is_over() const { return places_.empty(); }

  // Once the wait is over, the memo is the error that ended it.
  std::string_view memo() const { return memo_ ? *memo_ : std::string_view(); }
  void keep_memo(std::string_view text) {
    memo_ = std::make_unique<std::pmr::string>(text, places_.get_allocator());
  }

  Type type;
  bool has_failed = false;
  Session& session;

 private:
  Blocking& owner() const { return session.workspace().service.messaging().blocking; }

  std::pmr::vector<std::pair<std::uint64_t, Blocks::iterator>> places_;
  decltype(timers_)::iterator timer_;
  std::unique_ptr<std::pmr::string> memo_;
};

Blocking::Blocking(Service& service)
    : service_(service), queues_(&service.store.memory()), timers_(&service.store.memory()) {}

Blocking::Block* Blocking::block_of(const Client& client) {
  return dynamic_cast<Block*>(client.wait.get());
}

std::string_view Blocking::memo_of(const Client& client) {
  const Block* block = block_of(client);
  return block != nullptr ? block->memo() : std::string_view();
}

bool Blocking::is_blocked(const Client& client) {
  return block_of(client) != nullptr && client.wait->asleep;
}

void Blocking::block(const Call& call, const Request& request) {
  if (!call.may_wait()) return call.reply.null_array();
  if (!call.client.wait) {
    auto added = std::make_unique<Block>(*this, *call.attempt.session, request.type);
    added->join(call.db(), request);
    call.client.wait = std::move(added);
  }
  call.client.wait->goes_on = call.client.wait->asleep = true;
}

bool Blocking::answer_if_over(const Call& call) {
  const Block* block = block_of(call.client);
  if (block == nullptr || !block->is_over()) return false;
  block->has_failed ? call.reply.error(block->memo()) : call.reply.null_array();
  return true;
}

bool Blocking::unblock(Client& client, std::string_view error) {
  Block* block = block_of(client);
  if (block == nullptr || block->is_over()) return false;
  const Memory::Overdraft overdraft(service_.store.memory(), true);
  block->has_failed = !error.empty();
  if (block->has_failed) block->keep_memo(error);
  block->leave();
  block->asleep = false;
  service_.woken.push_back(client.handle);
  return true;
}

void Blocking::time_out(Instant now) {
  while (next_timeout() <= now) unblock(timers_.begin()->second->session.client());
}

void Blocking::note_ready(const Key& key) {
  const auto queue = queues_.find(key.id());
  if (queue == queues_.end() || std::exchange(queue->second.is_ready, true)) return;
  ready_.emplace_back(key.db, key.bytes);
  service_.has_ready_keys = true;
}

// Serving a move makes another key ready.
void Blocking::serve_ready() {
  for (std::size_t i = 0; i < ready_.size(); ++i) {  // NOLINT(modernize-loop-convert): the list grows
    const auto [db, name] = std::move(ready_[i]);
    serve(Key(db, name));
  }
  ready_.clear();
  service_.has_ready_keys = false;
}

// A client that is served leaves all its queues, but no other client does.
void Blocking::serve(const Key& key) {
  const auto queue = queues_.find(key.id());
  if (queue == queues_.end()) return;
  queue->second.is_ready = false;
  auto next = queue->second.blocks.begin();
  for (std::size_t left = queue->second.blocks.size(); left > 0; --left) {
    const Record record = service_.store.find(key);
    if (!record) return;
    const Block& block = **next++;
    if (block.asleep && block.type == record.type()) block.session.run_waiting_request();
  }
}

}  // namespace miftah
