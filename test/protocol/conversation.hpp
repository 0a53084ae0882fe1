#pragma once

#include <string>

#include "protocol/session.hpp"

namespace miftah::test {

// A session on a store of its own, fed as a connection would feed it.
class Conversation : private Clients {
 public:
  explicit Conversation(std::size_t memory_limit = Memory().limit) : memory(memory_limit) {}

  std::string say(std::string_view bytes) {
    std::string replies;
    for (bool backlog = false; (backlog || !bytes.empty()) && !session_.client().leaving;) {
      if (!backlog) {
        const std::span<char> space = session_.input_space(workspace_.output);
        const std::size_t taken = bytes.copy(space.data(), space.size());
        session_.received(taken);
        bytes.remove_prefix(taken);
      }
      if (!session_.paused()) backlog = session_.serve(workspace_.output).yielded || session_.paused();
      replies += drain();
      service.room.note(0, holding(0));
      if (const auto verdict = service.room.next_verdict(*this, {})) session_.resume(verdict->error);
    }
    return replies;
  }

  // Says it in pieces of this size, then ends the input.
  std::string say_all(std::string_view bytes, std::size_t piece) {
    std::string replies;
    for (std::size_t at = 0; at < bytes.size(); at += piece) replies += say(bytes.substr(at, piece));
    session_.finish(workspace_.output);
    return replies + drain();
  }

  Memory memory;
  Store store{memory};
  Service service{store, WhenFull::Refuse};

 private:
  Holding holding(Handle /*client*/) const override { return session_.holding(); }
  Traffic traffic(Handle /*client*/) const override { return {}; }

  std::string drain() {
    std::string sent;
    for (Output& output = workspace_.output; !output.empty();) {
      output.gather(workspace_.parts);
      const std::string_view taken = workspace_.parts[0].substr(0, 5000);  // as a full socket would
      sent += taken;
      output.consume(taken.size());
    }
    workspace_.reset();
    return sent;
  }

  Workspace workspace_{service};
  Session session_{workspace_, 0};
};

}  // namespace miftah::test
