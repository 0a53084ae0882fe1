#include "test/server/model.hpp"

#include <doctest/doctest.h>

namespace miftah::test {
namespace {

std::string summary(const std::string& text) {
  return text.substr(0, 100) + " (" + std::to_string(text.size()) + " bytes)";
}

std::string integer(size_t number) {
  return ':' + std::to_string(number);
}

}  // namespace

std::string Model::value_of(const std::string& name) const {
  return entries_.contains(name) ? *entries_.at(name).value : "";
}

void Model::store(const std::string& name, std::string value, std::string deadline) {
  entries_[name] = {std::make_shared<const std::string>(std::move(value)), std::move(deadline)};
}

std::string Model::reply_to(const Words& command) const {
  const std::string& verb = command[0];
  const bool exists = entries_.contains(command[1]);
  const size_t size = exists ? entries_.at(command[1]).value->size() : 0;
  if (verb.starts_with("GET")) return exists ? value_of(command[1]) : "(nil)";
  if (verb == "DEL") return exists ? ":1" : ":0";
  if (verb == "APPEND") return integer(size + command[2].size());
  if (verb == "SETRANGE") return integer(std::max(size, std::stoul(command[2]) + command[3].size()));
  if (verb == "PEXPIRETIME") return exists ? ':' + entries_.at(command[1]).deadline : ":-2";
  return verb == "RENAME" && !exists ? "-ERR no such key" : "+OK";
}

std::string Model::apply(const Words& command) {
  std::string reply = reply_to(command);
  const std::string& verb = command[0];
  const std::string& name = command[1];
  const std::string deadline = entries_.contains(name) ? entries_[name].deadline : "-1";
  certain_.insert(name);
  if (verb == "SET" || verb == "GETSET") {
    store(name, command[2], command.size() == 5 ? command[4] : "-1");
  } else if (verb == "MSET") {
    for (size_t i = 1; i < command.size(); i += 2) apply({"SET", command[i], command[i + 1]});
  } else if (verb == "APPEND") {
    store(name, value_of(name) + command[2], deadline);
  } else if (verb == "SETRANGE") {
    store(name, value_of(name).replace(std::stoul(command[2]), command[3].size(), command[3]), deadline);
  } else if (verb == "DEL" || verb == "GETDEL") {
    entries_.erase(name);
  } else if (verb == "RENAME" && entries_.contains(name)) {
    const Entry moved = entries_.extract(name).mapped();
    entries_[command[2]] = moved;
    certain_.insert(command[2]);
  }
  return reply;
}

void Model::check_one(const Words& command, const std::string& reply) {
  if (evicting_ && !certain_.contains(command[1]) && reply != reply_to(command)) {
    evictions_seen_ += entries_.erase(command[1]);
  }
  const std::string expected = apply(command);
  if (reply != expected)
    FAIL(command[0], " ", command[1], " got ", summary(reply), ", not ", summary(expected));
}

void Model::check(const std::vector<Words>& commands, const std::vector<Reply>& replies) {
  REQUIRE(replies.size() == commands.size());
  certain_.clear();
  for (size_t i = 0; i < commands.size(); ++i) {
    if (commands[i][0] != "MGET") {
      check_one(commands[i], replies[i].text);
      continue;
    }
    REQUIRE_MESSAGE(replies[i].items.size() == commands[i].size() - 1, summary(replies[i].text));
    for (size_t k = 1; k < commands[i].size(); ++k)
      check_one({"GET", commands[i][k]}, replies[i].items[k - 1].text);
  }
}

void Model::check_all(Client& client) {
  for (const auto& [name, entry] : std::map(entries_)) {
    for (const Words& command : {Words{"GET", name}, Words{"PEXPIRETIME", name}}) {
      check({command}, {client.call_for_reply(command)});
    }
  }
  if (!evicting_) CHECK(client.number({"DBSIZE"}) == entries_.size());
}

void Model::stop_evicting(Client& client) {
  if (!std::exchange(evicting_, false)) return;
  std::set<std::string> left;
  for (const Reply& name : client.call_for_reply({"KEYS", "*"}).items) left.insert(name.text);
  evictions_seen_ += std::erase_if(entries_, [&](const auto& entry) { return !left.contains(entry.first); });
}

}  // namespace miftah::test
