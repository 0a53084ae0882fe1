#include "protocol/output.hpp"

#include <cstring>
#include <utility>

namespace miftah {

std::size_t Output::held() const {
  std::size_t copied = 0;
  for (const Lent& lent : loans_) copied = std::max(copied, lent.loan.copied());
  return text_.capacity() + loans_.size() * kLoanCost + copied;
}

char* Output::grow(std::size_t bytes) {
  overflowed_ = overflowed_ || !text_.reserve(bytes, Need::Reply);
  return overflowed_ ? nullptr : text_.end();
}

void Output::append(std::string_view text) {
  if (char* at = room(text.size())) wrote(put_bytes(at, text));
}

void Output::append(Loans::Loan loan, std::size_t size) {
  overflowed_ =
      overflowed_ || !budget_.take(kLoanCost, text_.capacity() + loans_.size() * kLoanCost, Need::Reply);
  if (overflowed_) return;
  loans_.push_back({.text_before = text_.size() - text_before_loans_, .loan = std::move(loan), .end = size});
  text_before_loans_ = text_.size();
  lent_bytes_ += size;
}

void Output::insert(Mark mark, std::string_view text) {
  char* end = room(text.size());
  if (end == nullptr) return;
  const std::size_t moved = text_.size() - mark.text;
  std::memmove(end - moved + text.size(), end - moved, moved);
  put_bytes(end - moved, text);
  wrote(end + text.size());
}

void Output::rewind(Mark mark) {
  drop_loans_from(mark.loans);
  text_.truncate(mark.text);
  overflowed_ = mark.overflowed;
}

void Output::drop_loans_from(std::size_t index) {
  for (; loans_.size() > index; loans_.pop_back()) {
    lent_bytes_ -= loans_.back().end - loans_.back().begin;
    text_before_loans_ -= loans_.back().text_before;
    budget_.give_back(kLoanCost);
  }
  next_loan_ = std::min(next_loan_, index);
  if (loans_.empty() && loans_.capacity() > kKiB) loans_.shrink_to_fit();
}

std::size_t Output::gather(std::span<std::string_view> parts) const {
  std::string_view text = text_.view();
  std::size_t count = 0;
  for (const Lent& lent : std::span(loans_).subspan(next_loan_)) {
    if (count + 3 > parts.size()) return count;
    if (lent.text_before > 0) parts[count++] = text.substr(0, lent.text_before);
    text.remove_prefix(lent.text_before);
    if (lent.loan.bytes() == nullptr) return count;
    parts[count++] = {lent.loan.bytes() + lent.begin, lent.end - lent.begin};
  }
  if (!text.empty()) parts[count++] = text;
  return count;
}

void Output::consume(std::size_t bytes) {
  for (; next_loan_ < loans_.size(); ++next_loan_) {
    Lent& lent = loans_[next_loan_];
    const std::size_t of_text = std::min(bytes, lent.text_before);
    const std::size_t of_loan = std::min(bytes - of_text, lent.end - lent.begin);
    text_.consume(of_text);
    lent.text_before -= of_text;
    text_before_loans_ -= of_text;
    lent.begin += of_loan;
    lent_bytes_ -= of_loan;
    bytes -= of_text + of_loan;
    if (lent.begin < lent.end) return;
  }
  drop_loans_from(0);
  text_.consume(bytes);
}

bool Output::take_from(Output& other, std::size_t leave) {
  if (other.text_.capacity() > leave) {
    text_.swap(other.text_);
  } else if (!text_.append(other.text_.view(), Need::Reply)) {
    return false;
  }
  other.text_.truncate(0);
  loans_.swap(other.loans_);
  next_loan_ = std::exchange(other.next_loan_, 0);
  lent_bytes_ = std::exchange(other.lent_bytes_, 0);
  text_before_loans_ = std::exchange(other.text_before_loans_, 0);
  return true;
}

}  // namespace miftah
