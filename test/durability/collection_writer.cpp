#include "test/durability/collection_writer.hpp"

#include <algorithm>
#include <iterator>

#include "test/support/client.hpp"

namespace miftah::test {
namespace {

constexpr size_t kElements = 20'000;
constexpr size_t kNames = 16;  // they fall on both sides of a compaction's cursor

// A command is written without its key. In lower case stand the words that `expand` fills in, and `small`,
// the key of the small collection.
struct Type {
  std::string name;
  std::string add;
  Words changes;
};

const Type& type_at(size_t index) {
  static const std::array<Type, CollectionWriter::kTypes> types{{
      {"hash",
       "HSET member value",
       {"HSET member value", "HSET member value member value", "HSETNX member value", "HDEL member",
        "HDEL member member member", "HINCRBY COUNT number"}},
      {"set",
       "SADD member",
       {"SADD member member", "SADD value", "SREM member", "SREM member member", "SMOVE small member"}},
      {"zset",
       "ZADD number member",
       {"ZADD number member", "ZADD number value", "ZINCRBY number member", "ZREM member member", "ZPOPMIN",
        "ZPOPMAX 3", "ZREMRANGEBYRANK 5000 5004", "ZREMRANGEBYSCORE number 200"}},
      {"list",
       "RPUSH member",
       {"LPUSH value value", "RPUSH value value", "LPOP", "RPOP", "LPOP 3", "LSET index value",
        "LINSERT BEFORE member value", "LINSERT AFTER member value", "LREM 0 member", "LREM -1 member",
        "LTRIM 2 -3", "LMOVE small LEFT RIGHT", "RPOPLPUSH small"}},
      {"stream",
       "XADD 1-* EVENT member",
       {"XADD 1-* EVENT value", "XADD 1-* A value B value", "XADD MAXLEN 19990 1-* EVENT value", "XDEL id id",
        "XTRIM MAXLEN 19950", "XTRIM MINID 1-100"}},
  }};
  return types.at(index);
}

Words split(const std::string& text) {
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

std::string key_at(size_t type, size_t name) {
  return type_at(type).name + ':' + std::to_string(name);
}

Words select(size_t database) {
  return {"SELECT", CollectionWriter::kDatabases.at(database)};
}

}  // namespace

std::string CollectionWriter::expand(const std::string& word) {
  const size_t number = random_() % kElements;
  if (word == "number") return std::to_string(number);
  if (word == "index") return (random_() % 2 == 0 ? "-" : "") + std::to_string(number + 1);
  if (word == "id") return "1-" + std::to_string(number);
  if (word == "member") return "a member of a collection, " + std::to_string(random_() % (4 * kElements));
  if (word != "value") return word;
  // Mostly small; now and then larger than a leaf, or than a step of compaction.
  const size_t size = random_() % 400 == 0 ? 130 * kKiB : random_() % (size_t{8} << random_() % 8);
  return std::to_string(number) + std::string(size, 'v');
}

Words CollectionWriter::change_elements(size_t type, const std::string& key) {
  const Words& changes = type_at(type).changes;
  Words command = split(changes[random_() % changes.size()]);
  for (std::string& word : command) word = word == "small" ? type_at(type).name + ":small" : expand(word);
  command.insert(command.begin() + 1, key);
  return command;
}

CollectionWriter::Commands CollectionWriter::fill(size_t type, Home& home) {
  home.filled = true;
  const Words add = split(type_at(type).add);
  const size_t per_command = add.front() == "XADD" ? 1 : 1000;
  Commands commands;
  for (size_t i = 0; i < kElements; ++i) {
    if (i % per_command == 0) commands.push_back({add.front(), key_at(type, home.name)});
    for (size_t word = 1; word < add.size(); ++word) commands.back().push_back(expand(add[word]));
  }
  return commands;
}

CollectionWriter::Commands CollectionWriter::change_key(size_t type, Home& home) {
  const std::string key = key_at(type, home.name);
  const std::string small = type_at(type).name + ":small";
  switch (random_() % 24) {
    case 0: home.filled = false; return {{"DEL", key}};
    case 1: return {{"COPY", key, type_at(type).name + ":copy", "DB", kDatabases.front(), "REPLACE"}};
    case 2: return {{"DEL", small}};
    case 3:
      if (type_at(type).name == "stream") return {{"XTRIM", small, "MAXLEN", "0"}};
      return {{"RENAME", small, "any type"}};
    case 4:
    case 5: return {{"PEXPIREAT", key, "7258118" + std::to_string(100'000 + random_() % 900'000)}};
    case 6: return {{"PERSIST", key}};
    default: break;
  }
  if (random_() % 2 == 0) {
    home.name = random_() % kNames;
    return {{"RENAME", key, key_at(type, home.name)}};
  }
  home.database = 1 - home.database;
  return {{"MOVE", key, kDatabases.at(home.database)}};
}

std::string CollectionWriter::next_write(Homes& homes) {
  const size_t unfilled = std::ranges::find(homes, false, &Home::filled) - homes.begin();
  const size_t type = unfilled < kTypes ? unfilled : random_() % kTypes;
  Home& home = homes.at(type);
  std::string requests = encode(select(home.database));

  Commands commands;
  const size_t choice = random_() % 20;
  if (!home.filled) {
    commands = fill(type, home);
  } else if (choice < 2) {
    commands = change_key(type, home);
  } else if (choice < 5) {
    commands = {change_elements(type, type_at(type).name + (choice == 2 ? ":copy" : ":small"))};
  } else {
    commands = {change_elements(type, key_at(type, home.name))};
    for (size_t other = 0; choice < 8 && other < kTypes; ++other) {
      commands.push_back(select(homes.at(other).database));
      commands.push_back(change_elements(other, key_at(other, homes.at(other).name)));
    }
  }

  if (commands.size() == 1) return requests + encode(commands.front());
  requests += encode({"MULTI"});
  for (const Words& command : commands) requests += encode(command);
  return requests + encode({"EXEC"});
}

}  // namespace miftah::test
