#pragma once

#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "test/support/common.hpp"

namespace miftah::test {

// Thrown on end of stream or a reset where a reply was due. A time-out is a std::system_error.
struct Disconnected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Reply {
  // "+OK", "-ERR ...", ":1", a bulk string's own bytes, "(nil)", or "[first, second]".
  std::string text;
  std::vector<Reply> items;
};

// A command as RESP.
std::string encode(const Words& command);

// A blocking client for either dialect. It only ever connects to this machine.
class Client {
 public:
  enum class Loopback { V4, V6 };

  explicit Client(uint16_t port, Loopback loopback = Loopback::V4);
  explicit Client(const std::filesystem::path& unix_socket);

  void send(std::string_view bytes);
  // False if the server has dropped the connection.
  bool try_send(std::string_view bytes);
  void finish_sending();
  // Makes the destructor send a reset.
  void reset_on_close();
  // Makes a slow reader, which pauses before it takes each 64 KiB.
  void pace(std::chrono::milliseconds pause) { pause_ = pause; }
  int fd() const { return socket_.get(); }

  // The line protocol. Lines come without their LF.
  std::string ask(const std::string& line);
  std::string read_line();
  // Everything up to an orderly end of stream.
  std::string read_to_end();

  // RESP.
  std::string call(const Words& command) { return call_for_reply(command).text; }
  Reply call_for_reply(const Words& command);
  Reply read_reply();
  // Sends MULTI, the commands and EXEC in one piece. Returns the reply to EXEC, or an error that came sooner.
  Reply transact(const std::vector<Words>& commands);
  int64_t number(const Words& command);
  std::string info(const std::string& field);
  size_t info_number(const std::string& field) { return std::stoul(info(field)); }

  // Pipelines `command(0)` to `command(count - 1)`, and counts the replies that start with `prefix`.
  template <typename MakeCommand>
  size_t count_replies(size_t count, std::string_view prefix, const MakeCommand& command) {
    size_t matches = 0;
    for (size_t sent = 0, answered = 0; answered < count;) {
      std::string batch;
      while (sent < count && batch.size() < 64 * kKiB) batch += encode(command(sent++));
      send(batch);
      for (; answered < sent; ++answered) matches += read_reply().text.starts_with(prefix) ? 1 : 0;
    }
    return matches;
  }

 private:
  template <typename Address>
  void connect(const Address& address);
  // False at the end of the stream.
  bool receive();
  void receive_or_throw();

  Descriptor socket_;
  std::string received_;
  size_t consumed_ = 0;
  std::chrono::milliseconds pause_{0};
};

}  // namespace miftah::test
