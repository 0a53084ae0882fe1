#include "protocol/attempt.hpp"

#include "protocol/call.hpp"
#include "protocol/diagnosis/diagnosis.hpp"
#include "store/replication/backlog.hpp"

namespace miftah {
namespace {

// Taken beforehand, so that a command which cannot be undone can always say what it did.
constexpr std::size_t kShortReply = 512;
constexpr std::size_t kFreeActions = 16;
constexpr std::size_t kActionBytes = 256;

// A command that combines or copies collections needs room in proportion to them. Evicting one would make
// that room, and the result would be useless.
std::vector<std::uint64_t> large_inputs(const Call& call) {
  constexpr std::size_t kMost = 64;
  std::vector<std::uint64_t> ids;
  if (call.spec.is(kRunsCommands) || call.spec.keys.is_one_key()) return ids;
  for_each_key_index(call.spec.keys, call.args, [&](std::size_t index) {
    const Key key(call.db(), call.args[index]);
    const Record record = call.store().find(key);
    if (record && record.has_tree() && ids.size() < kMost) ids.push_back(key.id());
  });
  return ids;
}

}  // namespace

[[gnu::flatten]] bool Attempt::run(const Call& call) {
  Store& store = call.store();
  Output& output = call.reply.output();
  const Output::Mark start = output.mark();
  adds_ = false;
  request = &call;
  writable = store.accepts_writes();
  try {
    if (output.room(kShortReply) == nullptr) output.require_whole();
    dispatch(call);
    output.require_whole();
    if (unsettled_) keep(store);
    if (call.service.follows_commands) call.service.diagnosis->end_attempt(true);
    return true;
  } catch (...) {
    undo(call, start);
    return false;
  }
}

void Attempt::make_undoable(const Call& call) {
  if (call.store().has_begun()) return;
  call.store().begin();
  unsettled_ = true;
  before_ = {call.client.mode, call.service.statistics.work, memory_.peak = memory_.used()};
}

// Deadlines and renames may pass the ceiling a little, so that a full store can be told what to drop.
void Attempt::note_write(const Call& call) {
  call.service.wrote = storing = true;
  adds_ |= call.spec.effect == Effect::Adds;
  call.store().set_ceiling(memory_.ceiling() + (adds_ ? 0 : memory_.margin()));
  // A large write needs its room in the replicas' stream too, and only an attempt can wait for that.
  const auto is_large = [&] {
    return call.args.size() > kLookahead ||
           std::ranges::max(call.args, {}, &std::string_view::size).size() > kBlobBytes;
  };
  if (!call.spec.is(kNeedsNoUndo) || (call.store().backlog() != nullptr && adds_ && is_large()))
    make_undoable(call);
}

void Attempt::add(Actions& actions, std::function<void()> action, std::size_t bytes) {
  unsettled_ = true;
  if (actions.size() >= kFreeActions) {
    memory_.take(kActionBytes + bytes);
    booked_ += kActionBytes + bytes;
  }
  actions.push_back(std::move(action));
}

void Attempt::forget_actions() {
  when_undone_.clear();
  when_done_.clear();
  if (booked_ == 0) return;
  when_undone_.shrink_to_fit();
  when_done_.shrink_to_fit();
  memory_.give_back(std::exchange(booked_, 0));
}

void Attempt::keep(Store& store) {
  if (store.has_begun()) store.keep();
  if (Backlog* backlog = store.backlog()) backlog->end_frame_if_long();
  unsettled_ = false;
  for (const auto& action : when_done_) action();
  forget_actions();
}

void Attempt::undo(const Call& call, Output::Mark start) {
  Store& store = call.store();
  Output& output = call.reply.output();
  try {
    throw;
  } catch (const StoreFull& full) {
    failure_ = {Need{.keys = full.bytes}};
  } catch (const NoRoom& shortage) {
    const std::size_t taken = store.has_begun() ? memory_.peak - before_.memory_used : 0;
    const std::size_t reply = output.left_out() == 0 ? 0 : output.mark().text + output.left_out();
    failure_ = {Need{.bytes = taken + shortage.bytes,
                     .taken = reply == 0 ? taken : 0,
                     .keys = store.growth(),
                     .buffer = std::max(reply, shortage.buffer),
                     .to_store = reply == 0 && storing}};
  } catch (const KeysCollide&) {
    failure_ = {std::nullopt, "ERR too many keys have a hash like this one's"};
  } catch (const std::bad_alloc&) {
    failure_ = {std::nullopt, "OOM the system has no more memory for the server"};
  } catch (const Stopped& stopped) {
    failure_ = {std::nullopt, stopped.error};
  }

  if (store.has_begun()) {
    store.undo();
    call.client.mode = before_.mode;
    call.service.statistics.work = before_.work;
    call.reply.switch_to(before_.mode.dialect);
  }
  for (; !when_undone_.empty(); when_undone_.pop_back()) when_undone_.back()();
  forget_actions();
  if (failure_.need && call.spec.is(kSlow)) failure_.need->inputs = large_inputs(call);
  if (call.client.wait) call.client.wait->goes_on = call.client.wait->asleep = false;
  unsettled_ = storing = false;
  output.rewind(start);
  call.reply.take_error();
  call.service.diagnosis->end_attempt(false);
}

}  // namespace miftah
