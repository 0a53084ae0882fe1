#pragma once

#include "protocol/call.hpp"
#include "protocol/parser.hpp"
#include "store/journal/journal.hpp"

namespace miftah {

// One client's conversation: bytes in, replies out.
class Session {
 public:
  // serve() stops once it has made this much output, so that a client that does not read costs little.
  static constexpr std::size_t kOutputBytes = 256 * kKiB;

  struct Served {
    std::size_t consumed = 0;
    bool yielded = false;  // whole requests may be left; otherwise it needs more input
    Ticket ticket;         // the replies wait for this
  };

  explicit Session(Service& service);

  // Runs requests from the front of the input, for a bounded time. Pass what it did not consume again.
  [[gnu::noinline]] Served serve(std::string_view input, Output& output);
  // The first key in input that is about to be served. Only a hint, for prefetching.
  Key next_key(std::string_view input);
  // The input has ended, with `rest` unconsumed.
  void finish(std::string_view rest, Output& output);
  // Makes the error its last reply. The input so far tells the dialect, if that is still open.
  void dismiss(std::string_view error, std::string_view input, Output& output);

  // Whether this unfinished request is a write that could fit, and so is worth making room for.
  bool is_storable_write(std::string_view partial) const;
  // The error for a client that is dropped with this request unfinished.
  std::string_view why_no_memory(std::string_view partial) const;

  // The least that must still come of an unfinished request, of which this much is here.
  std::size_t missing_bytes(std::size_t here) const {
    return std::max(resp_parser_.awaited_bytes(), here) - here;
  }

  bool leaving() const { return client_.leaving; }
  const Client& client() const { return client_; }
  std::size_t held() const { return client_.transaction ? client_.transaction->held() : 0; }
  bool has_queued_writes() const { return client_.transaction && client_.transaction->writes(); }
  void note_activity() { client_.active_at = to_millis(service_.tick()); }
  void shrink() const {
    if (client_.transaction) client_.transaction->shrink();
  }
  void release() { client_.transaction.reset(); }

 private:
  std::size_t choose_dialect(std::string_view input);
  template <typename Parser>
  [[gnu::flatten, gnu::noinline]] Parsed parse_ahead(Parser& parser, std::string_view input, Batch& batch);
  void execute(const Request& request, Key& key, Reply& reply);
  bool accepts_line(const CommandSpec& spec, Args args, Reply& reply);
  void report_malformed(const Parsed& parsed, std::string_view input, Reply& reply);
  std::optional<Demand> demand_of_write(std::string_view partial) const;

  Service& service_;
  Client client_;
  RespParser resp_parser_;
  LineParser line_parser_;
};

}  // namespace miftah
