#include "test/durability/disk.hpp"

#include <algorithm>
#include <cstring>

#include "test/support/common.hpp"

namespace miftah::test {
namespace {

using Kind = Event::Kind;

void change_bytes(std::string& bytes, const Event& event) {
  if (event.kind == Kind::Truncate) return bytes.resize(event.number);
  bytes.resize(std::max(bytes.size(), event.number + event.bytes.size()));
  bytes.replace(event.number, event.bytes.size(), event.bytes);
}

}  // namespace

std::vector<Event> read_trace(const std::filesystem::path& trace) {
  std::ifstream file(trace);
  std::vector<Event> events;
  for (EventHeader header{}; file.read(reinterpret_cast<char*>(&header), sizeof header);) {
    Event event{header.kind, header.number, std::string(header.name_size, 0),
                std::string(header.bytes_size, 0)};
    file.read(event.name.data(), std::ssize(event.name)).read(event.bytes.data(), std::ssize(event.bytes));
    if (file) events.push_back(std::move(event));
  }
  return events;
}

void Disk::apply(const Event& event) {
  ++time_;
  if (event.kind == Kind::Create) {
    entries_[event.name] = files_.size();
    files_.emplace_back();
  }
  // A file that has been unlinked has no name here, and no longer matters.
  const auto entry = entries_.find(event.name);
  if (entry == entries_.end()) return;
  const Change change{.event = &event, .time = time_, .file = entry->second};

  switch (event.kind) {
    case Kind::Create:
    case Kind::Unlink:
      change_entries(entries_, change);
      files_[kDirectory].unsynced.push_back(change);
      break;
    case Kind::Write:
    case Kind::Truncate:
      change_bytes(files_[change.file].cached, event);
      files_[change.file].unsynced.push_back(change);
      break;
    case Kind::SyncBegin: syncs_[event.number] = {.file = change.file, .began = time_}; break;
    case Kind::SyncDone:
    case Kind::SyncFailed:
      if (const auto sync = syncs_.extract(event.number)) finish(sync.mapped(), event.kind == Kind::SyncDone);
      break;
    case Kind::Send: break;
  }
}

void Disk::change_entries(Entries& entries, const Change& change) {
  if (change.event->kind == Kind::Create) {
    entries[change.event->name] = change.file;
  } else {
    entries.erase(change.event->name);
  }
}

void Disk::finish(const Sync& sync, bool succeeded) {
  if (!succeeded && sync.file == kDirectory) return;
  File& file = files_[sync.file];
  const auto covered = [&](const Change& change) { return change.time < sync.began; };
  for (const Change& change : file.unsynced) {
    if (!succeeded || !covered(change)) break;
    if (sync.file == kDirectory) {
      change_entries(synced_entries_, change);
    } else {
      change_bytes(file.synced, *change.event);
    }
  }
  std::erase_if(file.unsynced, covered);
}

std::string Disk::surviving_bytes(const File& file, double luck, std::mt19937& random) {
  constexpr size_t kPage = 4096;
  std::bernoulli_distribution survives(luck);
  const std::string& cached = file.cached;
  std::string bytes = file.synced;
  if (survives(random)) {
    bytes.resize(cached.size());
  } else if (cached.size() > bytes.size() && survives(random)) {
    bytes.resize(bytes.size() + random() % (cached.size() - bytes.size()));
  }
  const size_t common = std::min(bytes.size(), cached.size());
  for (size_t at = 0; at < common; at += kPage) {
    if (survives(random)) cached.copy(&bytes[at], std::min(kPage, common - at), at);
  }
  return bytes;
}

void Disk::cut_power(const std::filesystem::path& directory, double luck, std::mt19937& random) const {
  Entries entries = synced_entries_;
  for (const Change& change : files_[kDirectory].unsynced) {
    if (std::bernoulli_distribution(luck)(random)) change_entries(entries, change);
  }
  for (const auto& [name, file] : entries) {
    write_file(directory / name, surviving_bytes(files_[file], luck, random));
  }
}

}  // namespace miftah::test
