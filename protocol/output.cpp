#include "protocol/output.hpp"

#include "store/bytes.hpp"

namespace miftah {

std::size_t Output::held() const {
  std::size_t bytes = text_.capacity() + shares_.capacity() * sizeof(Share);
  for (const Share& share : std::span(shares_).subspan(next_share_)) {
    const Blob& blob = share.value.blob;
    if (!blob.is_stored()) bytes += blob.size() / blob.run().clients;
  }
  return bytes;
}

char* Output::grow(std::size_t bytes) {
  Memory& memory = text_.memory();
  if (left_out_ == 0) {
    try {
      if (text_.room() >= bytes) memory.require(text_.size() + bytes);
      text_.reserve(bytes);
      unbooked_ = std::min(unbooked_, text_.room() - bytes);
      if (text_.size() > Memory::kSmallBooking && memory.fits(text_.capacity())) unbooked_ = 0;
      return text_.end();
    } catch (const NoRoom& shortage) {
      first_shortage_ = shortage.bytes;
    }
  }
  left_out_ += bytes;
  if (left_out_ > memory.limit) require_whole();  // counting on could take for ever
  return nullptr;
}

void Output::append(std::string_view text) {
  if (char* at = room(text.size())) wrote(put_bytes(at, text));
}

void Output::append(Slice value) {
  shares_.push_back({.at = text_sent_ + text_.size(), .value = std::move(value)});
  shared_bytes_ += shares_.back().value.size;
}

void Output::append_all(Output& other) {
  if (text_.capacity() == 0 && shares_.empty()) return take_from(other, 0);
  const Memory::Overdraft overdraft(text_.memory(), true);
  std::size_t from = 0;
  for (Share& share : other.shares_) {
    append(other.text_.view().substr(from, share.at - from));
    append(std::move(share.value));
    from = share.at;
  }
  append(other.text_.view().substr(from));
  other.rewind({});
}

void Output::seal() {
  if (!text_.blob()) return;
  const Memory::Overdraft overdraft(text_.memory(), true);
  const auto unsealed = std::ranges::upper_bound(shares_, text_sent_, {}, &Share::at);
  std::vector<Share> within(std::make_move_iterator(unsealed), std::make_move_iterator(shares_.end()));
  shares_.erase(unsealed, shares_.end());
  const std::size_t offset = text_.view().data() - text_.blob().bytes();
  std::size_t from = 0;
  const auto share_text = [&](std::size_t until) {
    if (until > from)
      shares_.push_back({text_sent_, {Blob(text_.blob().run()), offset + from, until - from}});
    from = until;
  };
  for (Share& share : within) {
    share_text(share.at - text_sent_);
    shares_.push_back({text_sent_, std::move(share.value)});
  }
  share_text(text_.size());
  shared_bytes_ += text_.size();
  text_.release();
}

void Output::insert(Mark mark, std::string_view text) {
  char* end = room(text.size());
  if (end == nullptr) return;
  const std::size_t moved = text_.size() - mark.text;
  std::memmove(end - moved + text.size(), end - moved, moved);
  put_bytes(end - moved, text);
  wrote(end + text.size());
  for (Share& share : std::span(shares_).subspan(mark.shares)) share.at += text.size();
}

void Output::rewind(Mark mark) {
  for (; shares_.size() > mark.shares; shares_.pop_back()) shared_bytes_ -= shares_.back().value.size;
  next_share_ = std::min(next_share_, mark.shares);
  if (shares_.empty() && shares_.capacity() > kKiB) shares_.shrink_to_fit();
  text_.truncate(mark.text);
  left_out_ = 0;
}

std::size_t Output::gather(std::span<std::string_view> parts) const {
  std::size_t count = 0;
  std::size_t from = 0;
  for (const Share& share : std::span(shares_).subspan(next_share_)) {
    if (count + 3 > parts.size()) return count;
    const std::size_t until = share.at - text_sent_;
    if (until > from) parts[count++] = text_.view().substr(from, until - from);
    parts[count++] = share.value.view();
    from = until;
  }
  if (from < text_.size()) parts[count++] = text_.view().substr(from);
  return count;
}

void Output::consume(std::size_t bytes) {
  const auto send_text = [&](std::size_t size) {
    text_.consume(size);
    text_sent_ += size;
    bytes -= size;
  };
  for (; next_share_ < shares_.size(); ++next_share_) {
    auto& [at, value] = shares_[next_share_];
    send_text(std::min(bytes, at - text_sent_));
    const std::size_t of_value = std::min(bytes, value.size);
    value.offset += of_value;
    value.size -= of_value;
    shared_bytes_ -= of_value;
    bytes -= of_value;
    if (value.size > 0) return;
    value.blob = {};
  }
  send_text(bytes);
  rewind({.text = text_.size()});
}

void Output::take_from(Output& other, std::size_t leave) {
  if (other.text_.capacity() > leave) {
    text_.swap(other.text_);
  } else {
    text_.append(other.text_.view(), Buffer::Booking::Overdraw);
  }
  other.text_.consume(other.text_.size());
  shares_.swap(other.shares_);
  next_share_ = std::exchange(other.next_share_, 0);
  shared_bytes_ = std::exchange(other.shared_bytes_, 0);
  text_sent_ = other.text_sent_;
}

}  // namespace miftah
