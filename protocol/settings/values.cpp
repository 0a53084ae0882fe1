#include "protocol/settings/values.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "protocol/settings/event_classes.hpp"
#include "protocol/settings/memory_limit.hpp"
#include "protocol/text.hpp"

namespace miftah::settings {
namespace {

constexpr std::size_t kLargestLimit = std::size_t{1} << 50;

// In the order in which Valkey writes them.
constexpr auto kEventLetters = std::to_array<std::pair<char, unsigned>>({
    {'A', events::kAll},
    {'g', events::kGeneric},
    {'$', events::kString},
    {'l', events::kList},
    {'s', events::kSet},
    {'h', events::kHash},
    {'z', events::kSortedSet},
    {'x', events::kExpired},
    {'e', events::kEvicted},
    {'t', events::kStream},
    {'d', events::kModule},
    {'n', events::kNewKey},
    {'K', events::kKeyspace},
    {'E', events::kKeyevent},
    {'m', events::kKeyMiss},
});

// Removes the number that `text` starts with.
template <typename Number>
std::optional<Number> take_number(std::string_view& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return number;
}

}  // namespace

std::size_t whole_number(std::string_view text, std::size_t least, std::size_t most) {
  std::string_view rest = text;
  const auto number = take_number<std::size_t>(rest);
  if (number && rest.empty() && *number >= least && *number <= most) return *number;
  throw BadValue(fmt::format("'{}' is not a whole number from {} to {}", text, least, most));
}

std::size_t memory_size(std::string_view text) {
  std::string_view rest = text;
  const auto amount = take_number<double>(rest);
  std::string unit = lowered(rest);
  std::erase_if(unit, [](unsigned char c) { return std::isspace(c) != 0; });
  const std::size_t power = std::string_view("bkmgt").find(unit.empty() ? 'b' : unit.front());
  const bool known =
      power != std::string::npos && (unit.size() <= 1 || unit.substr(1) == "b" || unit.substr(1) == "ib");
  if (!amount || !known) throw BadValue(fmt::format("'{}' is not a size such as 256mb or 2G", text));
  const double bytes = std::ldexp(*amount, static_cast<int>(10 * power));
  if (bytes >= kSmallestLimit && bytes <= kLargestLimit) return static_cast<std::size_t>(bytes);
  throw BadValue(fmt::format("'{}' is not from 16mb to 1024tb", text));
}

std::chrono::milliseconds seconds(std::string_view text) {
  std::string_view rest = text;
  const double number = take_number<double>(rest).value_or(-1);
  if (!rest.empty() || !(number >= 0 && number <= 1e6)) {
    throw BadValue(fmt::format("'{}' is not a number of seconds from 0 to 1000000", text));
  }
  return std::chrono::milliseconds(number > 0 ? std::max(std::lround(number * 1000), 1L) : 0);
}

std::int64_t redis_integer(std::string_view text, std::int64_t least, std::int64_t most) {
  const std::optional<std::int64_t> number = parse_integer(text);
  if (!number) throw BadValue("argument couldn't be parsed into an integer");
  if (*number >= least && *number <= most) return *number;
  throw BadValue(fmt::format("argument must be between {} and {} inclusive", least, most));
}

std::size_t redis_memory_size(std::string_view text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, std::size_t>>({{"", 1},
                                                                                   {"b", 1},
                                                                                   {"k", 1000},
                                                                                   {"kb", kKiB},
                                                                                   {"m", 1'000'000},
                                                                                   {"mb", kMiB},
                                                                                   {"g", 1'000'000'000},
                                                                                   {"gb", kKiB * kMiB}});
  const auto amount = take_number<std::size_t>(text);
  for (const auto& [unit, bytes] : kUnits) {
    if (!amount || !is_word(text, unit)) continue;
    if (*amount == 0) return 0;
    if (*amount <= kLargestLimit / bytes && *amount * bytes >= kSmallestLimit) return *amount * bytes;
    throw BadValue("argument must be from 16mb to 1048576gb, or 0 for the default");
  }
  throw BadValue("argument must be a memory value");
}

unsigned event_classes(std::string_view letters) {
  unsigned classes = 0;
  for (const char letter : letters) {
    const auto* found = std::ranges::find(kEventLetters, letter, &std::pair<char, unsigned>::first);
    if (found == kEventLetters.end()) throw BadValue("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.");
    classes |= found->second;
  }
  return classes;
}

std::string event_letters(unsigned classes) {
  // Valkey leaves out n beside A, although A does not include it.
  if ((classes & events::kAll) == events::kAll) classes &= ~events::kNewKey;
  std::string letters;
  for (const auto& [letter, bits] : kEventLetters) {
    if ((classes & bits) != bits) continue;
    letters += letter;
    classes &= ~bits;
  }
  return letters;
}

}  // namespace miftah::settings
