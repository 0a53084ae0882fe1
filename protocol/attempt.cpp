#include "protocol/attempt.hpp"

#include "protocol/call.hpp"

namespace miftah {
namespace {

// Taken beforehand, so that a command which cannot be undone can always say what it did.
constexpr std::size_t kShortReply = 512;

}  // namespace

bool Attempt::run(const Call& call) {
  Store& store = call.store();
  Output& output = call.reply.output();
  const Start start{output.mark(), call.service.statistics.work, store.memory().used()};
  store.memory().peak = start.used;
  writable = store.accepts_writes();
  try {
    if (output.room(kShortReply) == nullptr) output.require_whole();
    dispatch(call);
    output.require_whole();
    if (unsettled_) keep(store);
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
  mode_ = call.client.mode;
}

void Attempt::keep(Store& store) {
  if (store.has_begun()) store.keep();
  unsettled_ = false;
  when_undone_.clear();
  for (const auto& action : when_done_) action();
  when_done_.clear();
}

void Attempt::undo(const Call& call, const Start& start) {
  Store& store = call.store();
  Output& output = call.reply.output();
  try {
    throw;
  } catch (const StoreFull& full) {
    failure_ = {Need{.keys = full.bytes}};
  } catch (const NoRoom& shortage) {
    const std::size_t taken = store.memory().peak - start.used;
    const std::size_t reply = output.left_out() == 0 ? 0 : output.mark().text + output.left_out();
    failure_ = {Need{.bytes = taken + shortage.bytes,
                     .taken = reply == 0 ? taken : 0,
                     .keys = store.growth(),
                     .buffer = reply,
                     .to_store = reply == 0 && storing}};
  } catch (const std::bad_alloc&) {
    failure_ = {std::nullopt, "OOM the system has no more memory for the server"};
  } catch (const Stopped& stopped) {
    failure_ = {std::nullopt, stopped.error};
  }

  if (store.has_begun()) {
    store.undo();
    call.client.mode = mode_;
    call.reply.switch_to(mode_.dialect);
  }
  for (; !when_undone_.empty(); when_undone_.pop_back()) when_undone_.back()();
  when_done_.clear();
  unsettled_ = storing = false;
  output.rewind(start.output);
  call.service.statistics.work = start.work;
}

}  // namespace miftah
