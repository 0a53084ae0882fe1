#pragma once

#include <span>
#include <vector>

#include "protocol/buffer.hpp"

namespace miftah {

// Replies on their way out: text, with large values on loan from the store in between.
class Output {
 public:
  struct Mark {
    std::size_t text;
    std::size_t loans;
    bool overflowed;
  };

  explicit Output(Budget& budget) : budget_(budget), text_(budget) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() { drop_loans_from(0); }

  std::size_t size() const { return text_.size() + lent_bytes_; }
  bool empty() const { return size() == 0; }
  // The memory that this keeps from others.
  std::size_t held() const;

  // Building. What the budget has no room for is left out, and overflowed() is then true until rewind().

  // Null, or a place for up to `bytes`, to be followed by wrote().
  char* room(std::size_t bytes) { return text_.room() >= bytes ? text_.end() : grow(bytes); }
  void wrote(const char* end) { text_.extend_to(end); }
  void append(std::string_view text);
  void append(Loans::Loan loan, std::size_t size);
  Mark mark() const { return {text_.size(), loans_.size(), overflowed_}; }
  // No loan may have been appended since the mark.
  void insert(Mark mark, std::string_view text);
  void rewind(Mark mark);
  bool overflowed() const { return overflowed_; }

  // Sending

  // Fills `parts` with the first stretches and returns their count: 0 if the next is a lost loan.
  std::size_t gather(std::span<std::string_view> parts) const;
  void consume(std::size_t bytes);
  // Takes over what `other` has not sent. Its buffer is taken along if larger than `leave`, else copied from.
  [[nodiscard]] bool take_from(Output& other, std::size_t leave);

  Buffer& text() { return text_; }

 private:
  struct Lent {
    std::size_t text_before;  // since the loan before
    Loans::Loan loan;
    std::size_t begin;
    std::size_t end;
  };
  // A vector may have twice the room that it uses.
  static constexpr std::size_t kLoanCost = 2 * sizeof(Lent);

  [[gnu::noinline]] char* grow(std::size_t bytes);
  void drop_loans_from(std::size_t index);

  Budget& budget_;
  Buffer text_;
  std::vector<Lent> loans_;
  std::size_t next_loan_ = 0;
  std::size_t lent_bytes_ = 0;
  std::size_t text_before_loans_ = 0;
  bool overflowed_ = false;
};

}  // namespace miftah
