#include "test/support/client.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>

namespace miftah::test {
namespace {

template <typename Value>
void set_option(int fd, int level, int name, const Value& value) {
  checked(::setsockopt(fd, level, name, &value, sizeof value), "setsockopt");
}

}  // namespace

std::string encode(const Words& command) {
  std::string bytes = '*' + std::to_string(command.size()) + "\r\n";
  for (const std::string& word : command) {
    bytes.append("$").append(std::to_string(word.size())).append("\r\n").append(word).append("\r\n");
  }
  return bytes;
}

template <typename Address>
void Client::connect(const Address& address) {
  const timeval patience{.tv_sec = kPatience.count()};
  set_option(fd(), SOL_SOCKET, SO_RCVTIMEO, patience);
  set_option(fd(), SOL_SOCKET, SO_SNDTIMEO, patience);
  checked(::connect(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
}

Client::Client(uint16_t port, Loopback loopback)
    : socket_(::socket(loopback == Loopback::V4 ? AF_INET : AF_INET6, SOCK_STREAM, 0)) {
  set_option(fd(), IPPROTO_TCP, TCP_NODELAY, 1);
  if (loopback == Loopback::V4) {
    connect(sockaddr_in{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr{htonl(INADDR_LOOPBACK)}});
  } else {
    connect(sockaddr_in6{.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback});
  }
}

Client::Client(const std::filesystem::path& unix_socket) : socket_(::socket(AF_UNIX, SOCK_STREAM, 0)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  unix_socket.string().copy(address.sun_path, sizeof address.sun_path - 1);
  connect(address);
}

bool Client::try_send(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && (errno == EPIPE || errno == ECONNRESET)) return false;
    bytes.remove_prefix(checked(sent, "send"));
  }
  return true;
}

void Client::send(std::string_view bytes) {
  if (!try_send(bytes)) throw Disconnected("the server stopped taking input");
}

void Client::finish_sending() {
  checked(::shutdown(socket_.get(), SHUT_WR), "shutdown");
}

void Client::reset_on_close() {
  set_option(socket_.get(), SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
}

bool Client::receive() {
  received_.erase(0, std::exchange(consumed_, 0));
  std::this_thread::sleep_for(pause_);
  std::array<char, 64 * kKiB> chunk;
  const ssize_t got = ::recv(fd(), chunk.data(), chunk.size(), 0);
  if (got < 0 && errno == ECONNRESET) throw Disconnected("the server reset the connection");
  received_.append(chunk.data(), checked(got, "recv"));
  return got > 0;
}

void Client::receive_or_throw() {
  if (!receive()) throw Disconnected("the server closed the connection");
}

std::string Client::ask(const std::string& line) {
  send(line + '\n');
  return read_line();
}

std::string Client::read_line() {
  size_t searched = 0;
  size_t end = 0;
  while ((end = received_.find('\n', consumed_ + searched)) == std::string::npos) {
    searched = received_.size() - consumed_;
    receive_or_throw();
  }
  const size_t start = std::exchange(consumed_, end + 1);
  return received_.substr(start, end - start);
}

std::string Client::read_to_end() {
  while (receive()) continue;
  return std::exchange(received_, {});
}

Reply Client::read_reply() {
  std::string head = read_line();
  if (!head.ends_with('\r')) throw std::runtime_error("not RESP: " + head);
  head.pop_back();
  if (head == "_" || head == "$-1" || head == "*-1") return {.text = "(nil)"};
  if (!contains("$=*%>", head.substr(0, 1))) return {.text = head};

  const size_t size = std::stoul(head.substr(1));
  if (head[0] == '$' || head[0] == '=') {
    while (received_.size() - consumed_ < size + 2) receive_or_throw();
    return {.text = received_.substr(std::exchange(consumed_, consumed_ + size + 2), size)};
  }
  Reply list{.text = "["};
  for (size_t i = 0; i < (head[0] == '%' ? 2 * size : size); ++i) {
    list.items.push_back(read_reply());
    list.text.append(i == 0 ? "" : ", ").append(list.items.back().text);
  }
  list.text += ']';
  return list;
}

Reply Client::call_for_reply(const Words& command) {
  send(encode(command));
  return read_reply();
}

Reply Client::transact(const std::vector<Words>& commands) {
  std::string requests = encode({"MULTI"});
  for (const Words& command : commands) requests += encode(command);
  try_send(requests + encode({"EXEC"}));
  for (size_t i = 0; i <= commands.size(); ++i) {
    Reply reply = read_reply();
    if (reply.text != (i == 0 ? "+OK" : "+QUEUED")) return reply;
  }
  return read_reply();
}

int64_t Client::number(const Words& command) {
  const std::string text = call(command);
  if (!text.starts_with(':')) throw std::runtime_error(command[0] + " gave no number: " + text);
  return std::stoll(text.substr(1));
}

std::string Client::info(const std::string& field) {
  const std::string text = call({"INFO"});
  const size_t at = text.find('\n' + field + ':');
  if (at == std::string::npos) throw std::runtime_error("INFO has no " + field + ":\n" + text);
  const size_t start = at + field.size() + 2;
  return text.substr(start, text.find('\r', start) - start);
}

}  // namespace miftah::test
