#pragma once

#include <span>
#include <vector>

#include "store/memory/buffer.hpp"

namespace miftah {

// Replies on their way out: text, and in between, large values that are shared with the store.
class Output {
 public:
  // A place in the output. It dies when anything is sent.
  struct Mark {
    std::size_t text = 0;
    std::size_t shares = 0;
  };

  explicit Output(Memory& memory) : text_(memory), shares_(&memory) {}

  std::size_t size() const { return text_.size() + shared_bytes_; }
  bool empty() const { return size() == 0; }
  // The memory that would be freed without it, values that have left the store included.
  std::size_t held() const;

  // Building. What there is no memory for is left out and counted, so that a reply's whole need is known.

  // Null, or a place for up to `bytes`, to be followed by wrote().
  char* room(std::size_t bytes) { return text_.room() >= bytes + unbooked_ ? text_.end() : grow(bytes); }
  void wrote(const char* end) { text_.extend_to(end); }
  void append(std::string_view text);
  void append(Slice value);
  // Empties `other`, of which nothing has been sent. The memory is as good as booked, so it is not asked for.
  void append_all(Output& other);
  Mark mark() const { return {text_.size(), shares_.size()}; }
  void insert(Mark mark, std::string_view text);
  void rewind(Mark mark);
  // Turns a large text into shared values, so that it is freed in parts as it is sent. Marks die.
  void seal();
  std::size_t left_out() const { return left_out_; }
  // Throws NoRoom if anything was left out.
  void require_whole() const {
    if (left_out_ > 0) throw NoRoom(first_shortage_ + left_out_ + left_out_ / 32);
  }
  // Makes room whatever the limit, for a short reply that must be given.
  void secure(std::size_t bytes) {
    text_.reserve(bytes, Buffer::Booking::Overdraw);
    unbooked_ = std::min(unbooked_, text_.room() - bytes);
  }
  // For a buffer that is only on loan: beyond this much, a copy of its text must be sure to fit in memory.
  void lend(std::size_t free_of_charge) { unbooked_ = text_.room() - std::min(text_.room(), free_of_charge); }

  // Sending

  // Fills `parts` with the first stretches, and returns their count.
  std::size_t gather(std::span<std::string_view> parts) const;
  void consume(std::size_t bytes);
  // Takes over what `other` has not sent. Its buffer is taken along if larger than `leave`, else copied from.
  void take_from(Output& other, std::size_t leave);

  Buffer& text() { return text_; }

 private:
  struct Share {
    std::size_t at;  // in all the text, of which `text_sent_` has gone
    Slice value;
  };

  [[gnu::noinline]] char* grow(std::size_t bytes);

  Buffer text_;
  std::size_t unbooked_ = 0;  // the end of the buffer's room, which may be used only after asking
  std::size_t left_out_ = 0;
  std::size_t first_shortage_ = 0;
  std::size_t shared_bytes_ = 0;
  std::pmr::vector<Share> shares_;
  std::size_t next_share_ = 0;
  std::size_t text_sent_ = 0;
};

}  // namespace miftah
