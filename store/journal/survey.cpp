#include "store/journal/survey.hpp"

#include <fmt/format.h>

#include "store/bytes.hpp"

namespace miftah {
namespace {

// Joins the sound pieces, given in order, into runs of whole frames.
class RunFinder {
 public:
  explicit RunFinder(Survey& survey) : runs_(survey.runs), abandoned_(survey.abandoned) {}

  void add(Position begin, Position end, std::uint32_t flags) {
    if (begin != expected_) in_frame_ = false;
    expected_ = end;
    if ((flags & PieceHeader::kBeginsFrame) != 0) {
      in_frame_ = true;
      frame_begin_ = begin;
    }
    if (!in_frame_ || (flags & PieceHeader::kEndsFrame) == 0) return;
    in_frame_ = false;
    if (runs_.empty() || runs_.back().end != frame_begin_) runs_.push_back({.begin = frame_begin_});
    runs_.back().end = end;
    if ((flags & PieceHeader::kAbandonsFrame) != 0) abandoned_[frame_begin_] = end;
  }

 private:
  std::vector<Survey::Run>& runs_;
  std::map<Position, Position>& abandoned_;
  Position expected_;
  Position frame_begin_;
  bool in_frame_ = false;
};

std::uint32_t version_of(const Directory& directory, FileNumber file, std::string_view contents) {
  if (contents.size() < kFileHeaderBytes || !contents.starts_with(kMagic)) return 0;
  const auto version = load<std::uint32_t>(contents.data() + kMagic.size());
  // Versions will stay small, so a large one is damage, which --repair can get past.
  if (version > kFormatVersion && version <= UINT8_MAX) {
    throw std::runtime_error(
        fmt::format("{} has format version {} at offset {}, but this server reads up to {}",
                    directory.path_of(file).string(), version, kMagic.size(), kFormatVersion));
  }
  return version <= kFormatVersion ? version : 0;
}

}  // namespace

Survey::Survey(const Directory& directory, const Progress& progress) : sizes(directory.list()) {
  for (const auto& [file, size] : sizes) bytes += size;

  RunFinder finder(*this);

  std::size_t done = 0;
  for (const auto& [file, size] : sizes) {
    progress("checking", done, bytes);
    done += size;
    FileReader reader(directory, file);
    versions[file] = version_of(directory, file, reader.read(0, kFileHeaderBytes));

    // Past damage the search goes on byte by byte: a later header may say that the damage was synced.
    for (Position place{file, kFileHeaderBytes}; place.offset + sizeof(PieceHeader) <= reader.size();) {
      const auto header = load<PieceHeader>(reader.read(place.offset, sizeof(PieceHeader)).data());
      if (!header.sound_at(place)) {
        has_damage = true;
        ++place.offset;
        continue;
      }
      first_file = std::max(first_file, header.first_file);
      synced = std::max(synced, header.synced());
      if (header.describes(reader.read(place.offset + sizeof header, header.size))) {
        const bool opens_file = versions[file] != 0 && place.offset == kFileHeaderBytes;
        finder.add(opens_file ? Position{file, 0} : place, header.next(place), header.flags);
      } else {
        has_damage |= place.offset + sizeof header + header.size <= reader.size();
      }
      if ((header.flags & PieceHeader::kEndsFile) != 0) break;
      place = header.next(place);
    }
  }

  const Position start{first_file, 0};
  std::erase_if(runs, [&](const Run& run) { return run.end <= start; });
  if (!runs.empty()) runs.front().begin = std::max(runs.front().begin, start);
}

Position Survey::whole_until() const {
  const Position start{first_file, 0};
  return !runs.empty() && runs.front().begin == start ? runs.front().end : start;
}

}  // namespace miftah
