#pragma once

#include <string>

#include "protocol/session.hpp"

namespace miftah::test {

// A session on a store of its own, fed as a connection would feed it.
class Conversation {
 public:
  explicit Conversation(std::size_t memory_limit = Memory().limit) : memory{.limit = memory_limit} {}

  std::string say(std::string_view bytes) {
    input_ += bytes;
    std::string replies;
    for (bool more = true; more && !session_.leaving();) {
      const Session::Served served = session_.serve(input_, output_);
      input_.erase(0, served.consumed);
      more = served.yielded;
      replies += drain();
    }
    return replies;
  }

  // Says it in pieces of this size, then ends the input.
  std::string say_all(std::string_view bytes, std::size_t piece) {
    std::string replies;
    for (std::size_t at = 0; at < bytes.size(); at += piece) replies += say(bytes.substr(at, piece));
    session_.finish(input_, output_);
    return replies + drain();
  }

  Memory memory;
  Store store{memory};
  Service service{store};

 private:
  std::string drain() {
    std::string sent;
    while (!output_.empty()) {
      std::array<std::string_view, 4> parts;
      if (output_.gather(parts) == 0) return sent + "(lost)";
      const std::string_view taken = parts[0].substr(0, 5000);  // as a full socket would
      sent += taken;
      output_.consume(taken.size());
    }
    return sent;
  }

  Session session_{service};
  Output output_{service.budget};
  std::string input_;
};

}  // namespace miftah::test
