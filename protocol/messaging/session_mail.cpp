// The part of Session that deals with waits and mail.

#include "protocol/messaging/messaging.hpp"
#include "protocol/session.hpp"

namespace miftah {

bool Session::follow_up(const Call& call, Output::Mark start) {
  const bool answered = end_request(call.reply.output(), start);
  if (answered && service().has_ready_keys) service().messaging().blocking.serve_ready();
  if (client_.mailbox) take_mail(call.reply.output());
  return answered;
}

// False if the request goes on waiting.
bool Session::end_request(Output& output, Output::Mark start) {
  if (client_.wait && std::exchange(client_.wait->goes_on, false)) {
    --service().statistics.work.commands;  // only its last run counts
    --service().statistics.calls[client_.last_command];
    return false;
  }
  client_.wait.reset();
  Client::Replies& replies = client_.mode.replies;
  if (replies != Client::Replies::On) output.rewind(start);
  if (replies == Client::Replies::Skip) replies = Client::Replies::On;
  if (replies == Client::Replies::SkipNext) replies = Client::Replies::Skip;
  return true;
}

Ticket Session::take_mail(Output& output) {
  const std::unique_ptr<Mailbox> box = std::move(client_.mailbox);
  output.append_all(box->mail);
  client_.active_at = service().store.now();
  return box->ticket;
}

void Session::run_waiting_request() {
  // An element that is given to a client who has left would be lost.
  if (client_.killed || service().has_hung_up(client_.handle)) return;
  Memory& memory = service().store.memory();
  Scratch<kKiB> scratch(memory);
  Words words(&scratch);
  Output output(memory);
  Reply reply(output, client_.mode.dialect);
  Attempt& attempt = workspace_.attempt;
  Session* const running = std::exchange(attempt.session, this);
  client_.wait->asleep = false;
  std::unique_ptr<Mailbox> other_mail = std::move(client_.mailbox);  // what it tells itself follows its reply
  Parsed parsed{};
  try {
    parsed = RespParser().parse(input(), false, words);
  } catch (const NoRoom&) {
    parsed.spec = nullptr;
  }
  const bool ran =
      parsed.spec != nullptr && attempt.run({service(), attempt, client_, reply, *parsed.spec, words,
                                             first_key(client_.mode.db, *parsed.spec, words)});
  attempt.session = running;
  std::swap(other_mail, client_.mailbox);
  PostOffice& post_office = service().messaging().post_office;
  if (!ran) {
    service().woken.push_back(client_.handle);  // in its own turn it can wait for memory
  } else if (end_request(output, {})) {
    inbox_.keep_after(workspace_.input, parsed.length);
    client_.active_at = service().store.now();
    post_office.forward(client_, output);
  }
  if (other_mail) post_office.forward(client_, other_mail->mail);
}

}  // namespace miftah
