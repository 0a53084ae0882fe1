#include "protocol/lua/scripts.hpp"

#include <fmt/format.h>
#include <sha1.h>

#include <list>
#include <unordered_map>

#include "protocol/cluster/cluster.hpp"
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

  struct Shelf {
    List scripts;  // most recently used first
    std::size_t source_bytes = 0;
  };

  explicit Cache(Memory& memory) : shelves{{{List(&memory)}, {List(&memory)}}}, by_name(&memory) {}

  Shelf& shelf(Origin origin) { return shelves[static_cast<int>(origin)]; }

  // `added` holds one script, which stays there if this throws.
  void add(List& added) {
    by_name.emplace(added.front().name(), added.begin());
    shelve(added, added.begin());
  }
  void shelve(List& from, List::iterator script) {
    shelf(script->origin).source_bytes += script->source.size();
    shelf(script->origin).scripts.splice(shelf(script->origin).scripts.begin(), from, script);
  }
  Script* use(List::iterator script, Origin origin) {
    Shelf& from = shelf(script->origin);
    from.source_bytes -= script->source.size();
    script->origin = std::max(script->origin, origin);
    shelve(from.scripts, script);
    return &*script;
  }
  void remove(std::string_view name) {
    const auto entry = by_name.extract(name);
    if (entry.empty()) return;
    Shelf& from = shelf(entry.mapped()->origin);
    from.source_bytes -= entry.mapped()->source.size();
    from.scripts.erase(entry.mapped());
  }

  std::array<Shelf, 2> shelves;
  std::pmr::unordered_map<std::string_view, List::iterator> by_name;
};

Scripts::Scripts(Service& service)
    : memory_(service.store.memory()), cache_(std::make_shared<Cache>(memory_)) {}

Scripts::~Scripts() = default;

Script* Scripts::find(std::string_view digest) {
  if (digest.size() != kDigestLength) return nullptr;
  auto found = cache_->by_name.find(digest);
  if (found == cache_->by_name.end()) found = cache_->by_name.find(lowered(digest));
  if (found == cache_->by_name.end()) return nullptr;
  return cache_->use(found->second, Origin::Eval);
}

// Starting afresh is the sure way to clean up after a script, and the only one after a jump out of Lua.
template <typename Work>
void Scripts::with_interpreter(const Work& work) {
  if (!interpreter_) interpreter_ = std::make_unique<Interpreter>(memory_);
  try {
    work(*interpreter_);
  } catch (NoRoom& shortage) {
    shortage.buffer = interpreter_->booked();
    drop_interpreter();
    throw;
  } catch (...) {
    drop_interpreter();
    throw;
  }
  if (interpreter_->booked() > idle_allowance()) drop_interpreter();
}

// Working room for ordinary scripts, and room for the compiled form of those in the cache.
std::size_t Scripts::idle_allowance() const {
  const std::size_t source_bytes = cache_->shelves[0].source_bytes + cache_->shelves[1].source_bytes;
  return std::min(memory_.limit / 32, 4 * kMiB) + 4 * source_bytes + kKiB * cache_->by_name.size();
}

Script* Scripts::load(const Call& call, std::string_view source, Origin origin) {
  const std::size_t max_source_bytes = std::min(memory_.limit / 128, 8 * kMiB);
  const std::size_t max_scripts = std::min(memory_.limit / (64 * kKiB), std::size_t{4096});
  if (source.size() > max_source_bytes) {
    call.reply.error(fmt::format("ERR the script is too large: the limit is {} bytes", max_source_bytes));
    return nullptr;
  }
  const auto trim = [&](Interpreter& interpreter) {
    for (const Cache::Shelf& shelf = cache_->shelf(origin);
         shelf.scripts.size() > max_scripts || shelf.source_bytes > max_source_bytes;) {
      const Script& oldest = shelf.scripts.back();
      if (oldest.function != 0) interpreter.forget(call, oldest);
      cache_->remove(oldest.name());
    }
  };
  const Digest digest = sha1_hex(source);
  const auto known = cache_->by_name.find({digest.data(), digest.size()});
  if (known != cache_->by_name.end()) {
    Script* script = cache_->use(known->second, origin);
    if (origin == Origin::Load) with_interpreter(trim);
    return script;
  }

  const Shebang shebang = read_shebang(source);
  if (!shebang.error.empty()) {
    call.reply.error(shebang.error);
    return nullptr;
  }
  Cache::List added(&memory_);
  Script& script = added.emplace_back(Script{.digest = digest,
                                             .origin = origin,
                                             .source = std::pmr::string(source, &memory_),
                                             .writes = shebang.writes,
                                             .slots = shebang.slots});
  with_interpreter([&](Interpreter& interpreter) {
    if (!interpreter.compile(call, script)) return;
    call.attempt.when_undone([this, digest] {
      drop_interpreter();
      cache_->remove({digest.data(), digest.size()});
    });
    cache_->add(added);
    trim(interpreter);
  });
  return added.empty() ? &script : nullptr;
}

void Scripts::run(const Call& call, Script& script, Access access, Args keys, Args values) {
  if (access == Access::ReadOnly && script.writes == Writes::Maybe) {
    return call.reply.error("ERR Can not execute a script with write flag using *_ro command.");
  }
  if (call.service.cluster && !call.service.cluster->admits_script(call, script.slots)) return;
  if (script.writes == Writes::Never) access = Access::ReadOnly;
  with_interpreter([&](Interpreter& interpreter) {
    if (script.function != 0 || interpreter.compile(call, script))
      interpreter.run(call, script, access, keys, values);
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
  for (const auto& [name, script] : cache_->by_name) script->function = 0;
}

}  // namespace miftah
