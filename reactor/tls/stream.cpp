#include "reactor/tls/stream.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>

#include "reactor/socket.hpp"

namespace miftah::tls {
namespace {

constexpr std::chrono::seconds kHandshakeTime{10};
constexpr std::size_t kHandshakeBytes = 128 * kKiB;
constexpr std::size_t kRecordText = SSL3_RT_MAX_PLAIN_LENGTH;
constexpr std::size_t kRecordsPerSend = 4;

//   | type | version: 3, x | length, big-endian | ...
constexpr std::size_t kHeader = SSL3_RT_HEADER_LENGTH;
constexpr std::size_t kLongestRecord = kHeader + kRecordText + 2 * kKiB;

struct Framing {
  std::size_t whole = 0;  // the bytes of the whole records at the front
  bool is_garbage = false;
};

Framing frame(std::string_view input) {
  Framing framing;
  while (!input.empty()) {
    const auto byte = [&](std::size_t at) -> std::size_t { return static_cast<unsigned char>(input[at]); };
    const std::size_t size = kHeader + (input.size() < kHeader ? 0 : byte(3) << 8 | byte(4));
    framing.is_garbage =
        byte(0) < SSL3_RT_CHANGE_CIPHER_SPEC || byte(0) > SSL3_RT_APPLICATION_DATA || size > kLongestRecord;
    if (framing.is_garbage || size > input.size()) break;
    framing.whole += size;
    input.remove_prefix(size);
  }
  return framing;
}

bool needs_more(std::string_view input) {
  const Framing framing = frame(input);
  return framing.whole == 0 && !framing.is_garbage;
}

// Nothing answers the last message of a handshake, and a client that uses Nagle's algorithm would hold its
// first request back for the 40 ms of a delayed acknowledgement.
void acknowledge_now(const Socket& wire) {
  const int on = 1;
  ::setsockopt(wire.descriptor(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

}  // namespace

Stream::Stream(Context& context)
    : context_(context),
      undecrypted_(&context.memory()),
      unsent_(&context.memory()),
      handshake_deadline_(Clock::now() + kHandshakeTime) {
  context.memory().fixed += sizeof(Stream);
}

Stream::~Stream() {
  count_handshake(false);
  context_.memory().fixed -= sizeof(Stream);
}

// The first message waits in unsent_ until the socket is connected.
void Stream::connect(Socket& wire, const std::string& host) {
  session_ = context_.new_client_session(host);
  context_.to_decrypt = {};
  if (session_) {
    note_result(wire, SSL_do_handshake(session_.get()));
  } else {
    fail(wire, "cannot start a session: " + take_error());
  }
  transmit(wire);
}

bool Stream::shake_hands(Socket& wire) {
  if (established_ || !wire.readable()) return established_;
  const std::string_view input = fetch(wire, 0);
  const std::size_t whole = context_.to_decrypt.size();
  if (whole > 0 && admit(wire)) {
    const int result = SSL_do_handshake(session_.get());
    established_ = result == 1;
    note_result(wire, result);
    ERR_clear_error();
    count_handshake(!established_);
    if (established_) acknowledge_now(wire);
  }
  transmit(wire);
  keep_undecrypted(input, whole);
  wire.ended_ |= peer_closed_;
  return established_;
}

// So that neither a burst nor strangers who never finish can take the keys' memory.
bool Stream::must_queue() const {
  return !session_ && context_.open_handshakes * kHandshakeBytes >= context_.memory().limit / 16;
}

// A handshake that has begun may take more than a new one, or a burst would leave none able to finish.
bool Stream::admit(Socket& wire) {
  if (!(session_ ? context_.memory().has_room(kHandshakeBytes) : context_.can_spare(kHandshakeBytes))) {
    fail(wire, "memory is short under --maxmemory");
    return false;
  }
  if (!session_) session_ = context_.new_server_session();
  if (!session_) fail(wire, take_error());
  return session_ != nullptr;
}

void Stream::count_handshake(bool is_open) {
  if (std::exchange(is_counted_, is_open) != is_open) context_.open_handshakes += is_open ? 1 : -1;
}

// Input

std::size_t Stream::receive(Socket& wire, std::span<char> room) {
  if (!shake_hands(wire) || !wire.readable()) return 0;
  if (peer_closed_) {
    wire.ended_ = true;
    return 0;
  }
  const std::string_view input = fetch(wire, room.size());
  const std::size_t whole = context_.to_decrypt.size();
  std::size_t got = 0;
  while (got < room.size() && !peer_closed_ && !wire.broken() &&
         (!context_.to_decrypt.empty() || SSL_pending(session_.get()) > 0)) {
    std::size_t more = 0;
    note_result(wire, SSL_read_ex(session_.get(), &room[got], room.size() - got, &more));
    got += more;
  }
  transmit(wire);
  keep_undecrypted(input, whole);
  return got;
}

// Returns all undecrypted input, and offers its whole records to OpenSSL. The kernel is asked only when
// nothing else is left, so the end of the stream never overtakes data.
std::string_view Stream::fetch(Socket& wire, std::size_t wanted) {
  std::string_view input = undecrypted_;
  if (!has_input_) {
    const std::span<char> shared = context_.received;
    const std::size_t kept = input.copy(shared.data(), shared.size());
    const std::span<char> room =
        shared.first(std::clamp(wanted, kLongestRecord, shared.size())).subspan(kept);
    const bool may_keep = context_.can_spare(kLongestRecord) || wire.may_have_hung_up();
    input = {shared.data(),
             kept + (may_keep ? wire.receive_plain(room) : receive_whole_records(wire, kept, room))};
  }
  const Framing framing = frame(input);
  if (framing.is_garbage && framing.whole == 0) fail(wire, "the peer sent something other than TLS");
  context_.to_decrypt = input.substr(0, framing.whole);
  return input;
}

// While memory is short, a part of a record waits in the kernel. The rest of it will give an edge.
std::size_t Stream::receive_whole_records(Socket& wire, std::size_t kept, std::span<char> room) {
  const ssize_t seen = ::recv(wire.descriptor(), room.data(), room.size(), MSG_PEEK);
  if (seen <= 0) return wire.receive_plain(room.first(1));
  const Framing framing = frame({context_.received.data(), kept + seen});
  if (framing.is_garbage) return wire.receive_plain(room);
  if (framing.whole > 0) return wire.receive_plain(room.first(framing.whole - kept));
  wire.readable_ = false;
  return 0;
}

void Stream::keep_undecrypted(std::string_view input, std::size_t whole) {
  keep(undecrypted_, input.substr(whole - std::exchange(context_.to_decrypt, {}).size()));
  has_input_ = peer_closed_ || !needs_more(undecrypted_) || (established_ && SSL_pending(session_.get()) > 0);
}

std::size_t Stream::kept_input() const {
  return undecrypted_.size() + (has_input_ ? kRecordText : 0);
}

// Output

std::size_t Stream::send(Socket& wire, std::span<const std::string_view> parts, std::size_t at_most) {
  if (!shake_hands(wire) || !wire.writable_ || wire.broken()) return 0;
  std::size_t offered = 0;
  for (const std::string_view part : parts) offered += part.size();
  offered = std::min(offered, at_most);
  if (unreported_ == 0) {
    const std::size_t records = context_.can_spare(kRecordsPerSend * kLongestRecord) ? kRecordsPerSend : 1;
    unreported_ = encrypt(wire, parts, std::min(offered, records * kRecordText));
    transmit(wire);
  }
  if (!unsent_.empty() || wire.broken()) return 0;
  const std::size_t sent = std::min(unreported_, offered);
  unreported_ -= sent;
  return sent;
}

// Each record costs as much as a kilobyte of text, so small parts are copied together.
std::size_t Stream::encrypt(Socket& wire, std::span<const std::string_view> parts, std::size_t bytes) {
  std::array<char, kRecordText> gathered;
  std::size_t filled = 0;
  std::size_t left = bytes;
  for (std::string_view part : parts) {
    while (!part.empty() && left > 0 && !wire.broken()) {
      std::string_view text = part.substr(0, std::min(left, kRecordText - filled));
      part.remove_prefix(text.size());
      left -= text.size();
      const bool ends_record = left == 0 || filled + text.size() == kRecordText;
      if (filled > 0 || !ends_record) {
        filled += text.copy(&gathered[filled], text.size());
        text = {gathered.data(), filled};
      }
      if (!ends_record) continue;
      filled = 0;
      if (SSL_write(session_.get(), text.data(), static_cast<int>(text.size())) <= 0)
        fail(wire, take_error());
    }
  }
  return bytes;
}

// Sends what OpenSSL has just written, and keeps what the kernel does not take.
void Stream::transmit(Socket& wire) {
  if (context_.encrypted.empty()) return;
  // The shared buffer must be left empty even if keeping throws, or another client would be sent this.
  const std::unique_ptr<std::string, void (*)(std::string*)> emptied(&context_.encrypted,
                                                                     [](std::string* all) { all->clear(); });
  // send() encrypts nothing while any is left, so this much can only be alerts that the peer provokes.
  if (unsent_.size() > 128 * kKiB) return fail(wire, "it does not read the answers to its alerts");
  if (!unsent_.empty()) context_.encrypted.insert(0, unsent_);
  const std::string_view records = context_.encrypted;
  keep(unsent_, records.substr(wire.send_plain({&records, 1}, records.size())));
}

void Stream::flush(Socket& wire) {
  if (unsent_.empty()) return;
  const std::string_view records = unsent_;
  unsent_.erase(0, wire.send_plain({&records, 1}, records.size()));
  if (unsent_.empty()) keep(unsent_, {});
}

void Stream::close(Socket& wire) {
  if (!established_ || wire.broken() || !unsent_.empty()) return;
  SSL_shutdown(session_.get());
  ERR_clear_error();
  const std::string_view alert = context_.encrypted;
  wire.send_plain({&alert, 1}, alert.size());
  context_.encrypted.clear();
}

// Both

void Stream::note_result(Socket& wire, int result) {
  if (result > 0) return;
  const int error = SSL_get_error(session_.get(), result);
  peer_closed_ |= error == SSL_ERROR_ZERO_RETURN;
  if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN) return;
  std::string reason = take_error();
  if (const long verdict = SSL_get_verify_result(session_.get()); verdict != X509_V_OK) {
    reason += std::string(": ") + X509_verify_cert_error_string(verdict);
  }
  fail(wire, reason);
}

void Stream::fail(Socket& wire, std::string_view reason) {
  if (failure_.empty()) failure_ = reason;
  wire.ended_ = wire.broken_ = true;
}

// The buffer takes no more memory than the bytes, which may be a part of it.
void Stream::keep(std::pmr::string& buffer, std::string_view bytes) const {
  if (bytes.empty()) {
    buffer.clear();
    buffer.shrink_to_fit();
    return;
  }
  const Memory::Overdraft overdraft(context_.memory(), true);
  std::pmr::string(bytes, buffer.get_allocator()).swap(buffer);
}

}  // namespace miftah::tls
