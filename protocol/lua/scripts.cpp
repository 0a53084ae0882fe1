#include "protocol/lua/scripts.hpp"

#include <fmt/core.h>
#include <sha1.h>

#include "protocol/lua/interpreter.hpp"
#include "protocol/text.hpp"

namespace miftah {

std::string sha1_hex(std::string_view bytes) {
  std::array<char, kDigestLength + 1> digest{};
  return ::SHA1Data(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(), digest.data());
}

Scripts::Scripts(Service& service) : service_(service) {}

Scripts::~Scripts() {
  flush();
}

Script* Scripts::find(std::string_view digest) {
  if (digest.size() != kDigestLength) return nullptr;
  auto found = by_digest_.find(digest);
  if (found == by_digest_.end()) found = by_digest_.find(lowered(digest));
  if (found == by_digest_.end()) return nullptr;
  scripts_.splice(scripts_.begin(), scripts_, found->second);
  return &scripts_.front();
}

Script* Scripts::load(std::string_view source, Reply& reply) {
  const std::size_t limit = service_.store.memory().limit;
  const std::size_t max_source_bytes = std::min(limit / 128, 8 * kMiB);
  const std::size_t max_scripts = std::min(limit / (64 * kKiB), std::size_t{4096});
  if (source.size() > max_source_bytes) {
    reply.error(fmt::format("ERR the script is too large: the limit is {} bytes", max_source_bytes));
    return nullptr;
  }
  Script script{.digest = sha1_hex(source)};
  if (Script* known = find(script.digest)) return known;

  script.source = source;
  if (!compile(script, reply)) return nullptr;
  while (scripts_.size() >= max_scripts || source_bytes_ + source.size() > max_source_bytes) forget_oldest();
  scripts_.push_front(std::move(script));
  by_digest_[scripts_.front().digest] = scripts_.begin();
  source_bytes_ += source.size();
  std::ignore = service_.budget.take(source.size(), 0, Need::Always);
  return &scripts_.front();
}

void Scripts::run(Script& script, Args keys, Args values, Db db, Reply& reply) {
  if (script.function == 0 && !compile(script, reply)) return;
  interpreter_->run(script, keys, values, db, reply);
  replace_interpreter_if_spoiled();
}

void Scripts::flush() {
  while (!scripts_.empty()) forget_oldest();
  interpreter_.reset();
}

bool Scripts::compile(Script& script, Reply& reply) {
  if (!interpreter_) interpreter_ = std::make_unique<Interpreter>(service_);
  const bool compiled = interpreter_->compile(script, reply);
  if (!compiled) replace_interpreter_if_spoiled();
  return compiled;
}

void Scripts::forget_oldest() {
  const Script& oldest = scripts_.back();
  if (oldest.function != 0) interpreter_->forget(oldest);
  source_bytes_ -= oldest.source.size();
  service_.budget.give_back(oldest.source.size());
  by_digest_.erase(oldest.digest);
  scripts_.pop_back();
}

void Scripts::replace_interpreter_if_spoiled() {
  if (!interpreter_->spoiled()) return;
  interpreter_.reset();
  for (Script& script : scripts_) script.function = 0;
}

}  // namespace miftah
