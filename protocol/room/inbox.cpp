#include "protocol/room/inbox.hpp"

namespace miftah {
namespace {

// Enough to learn the size of the next value, and little enough to copy.
constexpr std::size_t kFirstLook = 2 * kKiB;
// For the options after a value, and a first look at the next request.
constexpr std::size_t kAfterValue = 256;

Inbox::Space space_in(Buffer& buffer, std::size_t most) {
  return {{buffer.end(), std::min(buffer.room(), most)}};
}

}  // namespace

Inbox::Space Inbox::make_space(Buffer& shared, Room& room, Handle client, const Expected& expected,
                               bool granted) {
  const std::size_t read = std::min(room.allowance(), kReadBytes);
  const bool large = expected.is_large_value && size() >= kFirstLook / 2;
  const std::size_t missing = expected.size - std::min(expected.size, size());
  if (large && this->room() > 0) return space_in(*own_, kMiB);

  Memory& memory = shared.memory();
  Need need{.bytes = read,
            .buffer = expected.is_behind ? 0 : expected.queued + size() + missing,
            .pass = expected.is_stored_in_place ? expected.size : Holders::kAnySize,
            .to_store = !expected.is_behind};
  if (held() + expected.queued > Holding::kTrivialBytes) {
    if (need.buffer > memory.usable() / 2) return {.need = need};
    if (!granted && (!memory.has_room(read) || !room.may_receive(client, need))) return {.need = need};
  }
  const std::size_t likely = size() == 0 ? expected.habit.likely_size() : 0;
  if (likely > 0 && room.can_set_aside(likely) && memory.fits(likely)) {
    own_ = std::make_unique<Buffer>(memory);
    own_->reserve_in_all(likely, Buffer::Booking::Overdraw);
    return space_in(*own_, likely);
  }
  if (size() <= kCarriedBytes && !large) {
    if (own_) shared.append(own_->view());
    own_.reset();
    return space_in(shared, expected.habit.sends_large() && shared.empty() ? kFirstLook : read);
  }

  // A size that is only claimed must not cost others anything.
  const bool at_once = large && missing > 0 && (size() >= expected.size / 2 || room.can_set_aside(missing));
  need.bytes = at_once ? missing : std::min(read, large ? size() : read);
  if (at_once && !granted && !room.may_receive(client, need)) return {.need = need};
  return grow(need, at_once ? expected.size + kAfterValue : 0);
}

// To `total` bytes in all if that is known, or else by what the need says.
Inbox::Space Inbox::grow(Need need, std::size_t total) {
  try {
    total > 0 ? own_->reserve_in_all(total) : own_->reserve(need.bytes);
    return space_in(*own_, kMiB);
  } catch (const NoRoom& shortage) {
    need.bytes = shortage.bytes;
  } catch (const std::bad_alloc&) {
    need.buffer = own_->memory().limit;  // the system refuses it, so no room that could be made would help
  }
  return {.need = need};
}

void Inbox::keep_after(Buffer& shared, std::size_t consumed) {
  if (!own_) {
    const std::string_view rest = shared.view().substr(consumed);
    shared.truncate(0);
    return keep_copy(shared.memory(), rest);
  }
  own_->consume(consumed);
  const bool adopted = own_->blob() && own_->blob().is_stored();
  const bool shared_with_reply = own_->blob() && own_->blob().run().clients > 1;
  if (own_->empty() || adopted || shared_with_reply ||
      (consumed > 0 && own_->blob() && size() <= kCarriedBytes)) {
    const std::unique_ptr<Buffer> old = std::move(own_);
    keep_copy(shared.memory(), old->view());
  }
}

// The room for this was allowed for when it was read.
void Inbox::keep_copy(Memory& memory, std::string_view rest) {
  if (rest.empty()) return;
  own_ = std::make_unique<Buffer>(memory);
  own_->append(rest, Buffer::Booking::Overdraw);
}

}  // namespace miftah
