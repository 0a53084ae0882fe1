#include <fstream>

#include "store/journal/replay.hpp"
#include "test/fuzz/parser_check.hpp"
#include "test/support/temp_dir.hpp"

using namespace miftah;

namespace {

// Checksums would stop every mutation, so the input is a recipe. Each step is a control byte, a size and a
// payload, which become a sealed piece; the control byte gives its flags and claims, and may damage it.
std::map<FileNumber, std::string> build_files(std::string_view recipe) {
  std::map<FileNumber, std::string> files;
  for (Position place; recipe.size() >= 2 && place.file <= 3;) {
    const auto control = static_cast<std::uint8_t>(recipe[0]);
    const std::string_view payload = recipe.substr(2, static_cast<std::uint8_t>(recipe[1]));
    recipe.remove_prefix(2 + payload.size());

    std::string& file = files[place.file];
    if (file.empty()) file = std::string(kMagic) + std::string("\1\0\0\0", 4);
    place.offset = file.size();
    PieceHeader header{
        .flags = (control & 7U) | ((control & 0x60) == 0x40 ? PieceHeader::kAbandonsFrame : 0U),
        .first_file = (control & 8) != 0 ? place.file : 1,
        .synced_file = (control & 16) != 0 ? place.file : 1,
        .synced_offset = (control & 16) != 0 ? place.offset : 0};
    header.seal(place, payload);
    file.append(reinterpret_cast<const char*>(&header), sizeof header).append(payload);
    const std::size_t victim = (payload.size() * 7 + recipe.size()) % file.size();
    if (control >= 0xE0) file[victim] = static_cast<char>(~file[victim]);
    if (control >= 0xF8) file.resize(victim);
    place = header.next(place);
  }
  return files;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const test::TempDir dir;
  static const Directory directory(dir.path());
  for (const auto& [file, bytes] : directory.list()) directory.remove(file);
  for (const auto& [file, bytes] : build_files({data, size})) std::ofstream(directory.path_of(file)) << bytes;

  Memory memory;
  Store store(memory);
  const Progress quiet = [](std::string_view /*doing*/, std::size_t /*done*/, std::size_t /*total*/) {};
  try {
    const Survey survey(directory, quiet);
    Position reached{survey.first_file, 0};
    for (const Survey::Run& run : survey.runs) {
      test::expect(reached <= run.begin && run.begin < run.end);
      reached = run.end;
      replay(directory, survey, run, store, quiet, [&](const Change& change, const Key& /*key*/) {
        test::expect(change.key.size() <= kMaxKeyBytes && change.bytes.size() <= kMaxValueBytes);
      });
    }
  } catch (const std::runtime_error& refusal) {
    test::expect(std::string_view(refusal.what()).contains("offset"));
  }
  return 0;
}
