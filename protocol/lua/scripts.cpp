#include "protocol/lua/scripts.hpp"

#include <fmt/core.h>
#include <sha1.h>

#include <list>
#include <unordered_map>

#include "protocol/lua/interpreter.hpp"
#include "protocol/text.hpp"

namespace miftah {

Digest sha1_hex(std::string_view bytes) {
  std::array<char, kDigestLength + 1> terminated{};
  ::SHA1Data(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(), terminated.data());
  Digest digest;
  std::copy_n(terminated.begin(), digest.size(), digest.begin());
  return digest;
}

struct Scripts::Cache {
  using List = std::pmr::list<Script>;

  explicit Cache(Memory& memory) : scripts(&memory), by_name(&memory) {}

  // `added` holds one script, which stays there if this throws.
  void add(List& added) {
    by_name.emplace(added.front().name(), added.begin());
    source_bytes += added.front().source.size();
    scripts.splice(scripts.begin(), added);
  }

  void remove(std::string_view name) {
    const auto entry = by_name.extract(name);
    if (entry.empty()) return;
    source_bytes -= entry.mapped()->source.size();
    scripts.erase(entry.mapped());
  }

  List scripts;  // most recently used first
  std::pmr::unordered_map<std::string_view, List::iterator> by_name;
  std::size_t source_bytes = 0;
};

Scripts::Scripts(Service& service)
    : memory_(service.store.memory()), cache_(std::make_shared<Cache>(memory_)) {}

Scripts::~Scripts() = default;

Script* Scripts::find(std::string_view digest) {
  if (digest.size() != kDigestLength) return nullptr;
  auto found = cache_->by_name.find(digest);
  if (found == cache_->by_name.end()) found = cache_->by_name.find(lowered(digest));
  if (found == cache_->by_name.end()) return nullptr;
  cache_->scripts.splice(cache_->scripts.begin(), cache_->scripts, found->second);
  return &cache_->scripts.front();
}

// Starting afresh is the sure way to clean up after a script, and the only one after a jump out of Lua.
template <typename Work>
void Scripts::with_interpreter(const Work& work) {
  if (!interpreter_) interpreter_ = std::make_unique<Interpreter>(memory_);
  try {
    work(*interpreter_);
  } catch (...) {
    drop_interpreter();
    throw;
  }
  if (interpreter_->seeded() || interpreter_->booked() > idle_allowance()) drop_interpreter();
}

// Working room for ordinary scripts, and room for the compiled form of those in the cache.
std::size_t Scripts::idle_allowance() const {
  return std::min(memory_.limit / 32, 4 * kMiB) + 4 * cache_->source_bytes + kKiB * cache_->scripts.size();
}

Script* Scripts::load(const Call& call, std::string_view source) {
  const std::size_t max_source_bytes = std::min(memory_.limit / 128, 8 * kMiB);
  const std::size_t max_scripts = std::min(memory_.limit / (64 * kKiB), std::size_t{4096});
  if (source.size() > max_source_bytes) {
    call.reply.error(fmt::format("ERR the script is too large: the limit is {} bytes", max_source_bytes));
    return nullptr;
  }
  const Digest digest = sha1_hex(source);
  if (Script* known = find({digest.data(), digest.size()})) return known;

  Cache::List added(&memory_);
  Script& script = added.emplace_back(Script{.digest = digest, .source = std::pmr::string(source, &memory_)});
  with_interpreter([&](Interpreter& interpreter) {
    if (!interpreter.compile(call, script)) return;
    call.attempt.when_undone([this, digest] {
      drop_interpreter();
      cache_->remove({digest.data(), digest.size()});
    });
    cache_->add(added);
    while (cache_->scripts.size() > max_scripts || cache_->source_bytes > max_source_bytes) {
      const Script& oldest = cache_->scripts.back();
      if (oldest.function != 0) interpreter.forget(call, oldest);
      cache_->remove(oldest.name());
    }
  });
  return added.empty() ? &script : nullptr;
}

void Scripts::run(const Call& call, Script& script, Args keys, Args values) {
  with_interpreter([&](Interpreter& interpreter) {
    if (script.function != 0 || interpreter.compile(call, script))
      interpreter.run(call, script, keys, values);
  });
}

void Scripts::flush(const Call& call) {
  drop_interpreter();
  call.attempt.when_undone([this, flushed = cache_] {
    drop_interpreter();
    cache_ = flushed;
  });
  cache_ = std::make_shared<Cache>(memory_);
}

void Scripts::drop_interpreter() {
  if (!interpreter_) return;
  interpreter_.reset();
  for (Script& script : cache_->scripts) script.function = 0;
}

}  // namespace miftah
