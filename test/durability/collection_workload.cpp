#include "test/durability/collection_workload.hpp"

#include <algorithm>

#include "test/support/seed.hpp"

namespace miftah::test {
namespace {

constexpr size_t kStepsPerRound = 8;

Words read_command(const std::string& type, const std::string& key) {
  if (type == "+hash") return {"HGETALL", key};
  if (type == "+set") return {"SMEMBERS", key};
  if (type == "+zset") return {"ZRANGE", key, "0", "-1", "WITHSCORES"};
  if (type == "+list") return {"LRANGE", key, "0", "-1"};
  return {"XRANGE", key, "-", "+"};
}

// Hashes and sets have no promised order, so their elements' hashes are added up.
size_t fingerprint(const std::string& type, const Reply& elements) {
  const std::hash<std::string> hash;
  if (type != "+hash" && type != "+set") return hash(elements.text);
  const size_t width = type == "+hash" ? 2 : 1;
  size_t sum = 0;
  for (size_t i = 0; i < elements.items.size(); i += width) {
    sum += hash(elements.items[i].text + '=' + elements.items.at(i + width - 1).text);
  }
  return sum;
}

std::string differences(const Contents& found, const Contents& modelled) {
  std::string text;
  for (const auto& [side, one, other] :
       {std::tuple{"found ", &found, &modelled}, std::tuple{"model ", &modelled, &found}}) {
    for (const auto& [key, summary] : *one) {
      if (other->contains(key) && other->at(key) == summary) continue;
      text.append(side).append(key).append(" ").append(summary).append("\n");
    }
  }
  return text;
}

// The writer does not know what a collection holds, so it may name an index or a key that is not there.
bool is_unexpected_error(const Reply& reply) {
  if (std::ranges::any_of(reply.items, is_unexpected_error)) return true;
  return reply.text.starts_with('-') && reply.text != "-ERR no such key" &&
         reply.text != "-ERR index out of range";
}

}  // namespace

Contents read_collections(const Server& server) {
  Client client = server.connect();
  Contents contents;
  for (const std::string database : CollectionWriter::kDatabases) {
    REQUIRE(client.call({"SELECT", database}) == "+OK");
    for (const Reply& key : client.call_for_reply({"KEYS", "*"}).items) {
      const std::string type = client.call({"TYPE", key.text});
      const Reply elements = client.call_for_reply(read_command(type, key.text));
      REQUIRE(elements.text.starts_with('['));
      std::ostringstream summary;
      summary << type << " due" << client.call({"PEXPIRETIME", key.text})
              << " items:" << elements.items.size() << " hash:" << fingerprint(type, elements);
      contents[database + '/' + key.text] = summary.str();
    }
  }
  return contents;
}

void CollectionWorkload::connect(const Server& server) {
  client_.emplace(server.connect());
}

void CollectionWorkload::send_round() {
  std::string requests;
  for (size_t i = 0; i < kStepsPerRound; ++i) {
    const std::string number = std::to_string(steps_.size());
    Step step{.homes = steps_.back().homes};
    step.requests = writer_.next_write(step.homes) + encode({"SELECT", "0"}) +
                    encode({"SET", "step", number}) + encode({"ECHO", "receipt 0 " + number + ';'});
    requests += step.requests;
    steps_.push_back(std::move(step));
  }
  client_.value().try_send(requests);
}

void CollectionWorkload::await_receipt(Client& client, size_t step, Progress& progress) {
  while (progress.front() < step) {
    const Reply reply = client.read_reply();
    if (is_unexpected_error(reply)) FAIL("a step was refused: ", reply.text.substr(0, 500));
    Workload::note_receipts(reply.text, progress);
  }
}

void CollectionWorkload::collect_round() {
  try {
    await_receipt(client_.value(), last_step(), acknowledged_);
  } catch (const Disconnected&) {
    return;
  }
}

void CollectionWorkload::run_round() {
  send_round();
  await_receipt(client_.value(), last_step(), acknowledged_);
}

Contents CollectionWorkload::model_after(size_t step) {
  if (step < modelled_.front()) {
    REQUIRE(model_.call({"FLUSHALL"}) == "+OK");
    modelled_ = {};
  }
  while (modelled_.front() < step) {
    const size_t until = std::min(step, modelled_.front() + 100);
    std::string requests;
    for (size_t i = modelled_.front() + 1; i <= until; ++i) requests += steps_.at(i).requests;
    model_.client.send(requests);
    await_receipt(model_.client, until, modelled_);
  }
  return read_collections(model_.server);
}

size_t CollectionWorkload::check(const Server& server, const Progress& promised) {
  const std::string noted = server.connect().call({"GET", "step"});
  const size_t step = noted == "(nil)" ? 0 : std::stoul(noted);
  INFO("at step ", step, " of ", last_step(), "; the server's log:\n", server.log());
  REQUIRE_MESSAGE(step >= promised.front(), "promised writes are lost");
  const Contents found = read_collections(server);
  const std::string wrong = differences(found, model_after(step));
  if (wrong.empty()) return step;
  REQUIRE_MESSAGE((step < last_step() && found == model_after(step + 1)),
                  "the collections never were in this state:\n", wrong);
  return step + 1;
}

void CollectionWorkload::resume(const Server& server) {
  acknowledged_.front() = check(server, acknowledged_);
  steps_.resize(acknowledged_.front() + 1);
  REQUIRE(server.connect().call({"SET", "step", std::to_string(last_step())}) == "+OK");
  connect(server);
}

}  // namespace miftah::test
