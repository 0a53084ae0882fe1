#pragma once

#include <functional>
#include <vector>

#include "store/journal/directory.hpp"

namespace miftah {

// Told how many of how many bytes a long read has covered. It may throw to stop the read.
using Progress = std::function<void(std::string_view doing, std::size_t done, std::size_t total)>;

// What a journal's files hold, found by checking every checksum and changing nothing.
struct Survey {
  // An unbroken run of whole, sound frames.
  struct Run {
    Position begin;
    Position end;
  };

  // Throws if a file is in a format that this version does not know.
  Survey(const Directory& directory, const Progress& progress);

  // The log is whole from its start up to here.
  Position whole_until() const;
  // Damage to what was synced is corruption. Any other is the torn tail of a crash.
  bool corrupt() const { return whole_until() < synced; }

  std::map<FileNumber, std::size_t> sizes;
  std::size_t bytes = 0;  // their sum
  FileNumber first_file = 1;
  Position synced;
  bool has_damage = false;                       // other than an end that is cut short
  std::vector<Run> runs;                         // from first_file on
  std::map<Position, Position> abandoned;        // frames within them that do not count, from begin to end
  std::map<FileNumber, std::uint32_t> versions;  // 0 where the file's header is damaged
};

}  // namespace miftah
