// The executor on its own: `countdown 5 2 9` runs one task per argument and says when each finishes.

#include <fmt/format.h>

#include <charconv>
#include <span>

#include "reactor/executor.hpp"

namespace miftah {
namespace {

// Pending for its first `polls` polls, then Ready.
class Countdown : public Task {
 public:
  explicit Countdown(unsigned polls) : polls_(polls), left_(polls) {}

  Poll<Done> poll(Instant /*now*/) override {
    if (left_ > 0) {
      --left_;
      return Poll<Done>::pending();
    }
    fmt::print("countdown {} finished\n", polls_);
    return Poll<Done>::ready();
  }

 private:
  unsigned polls_;
  unsigned left_;
};

int run(std::span<char*> arguments) {
  constexpr unsigned kMaxPolls = 1'000'000;
  Executor executor;
  for (const std::string_view argument : arguments) {
    unsigned polls = 0;
    const auto [end, error] = std::from_chars(argument.begin(), argument.end(), polls);
    if (error != std::errc() || end != argument.end() || polls > kMaxPolls) {
      fmt::print(stderr, "countdown: '{}' is not a number from 0 to {}\n", argument, kMaxPolls);
      return 2;
    }
    executor.spawn(std::make_unique<Countdown>(polls));
  }
  if (executor.empty()) {
    fmt::print(stderr, "usage: countdown POLLS...\n");
    return 2;
  }
  while (!executor.empty()) executor.run_due(Clock::now());
  return 0;
}

}  // namespace
}  // namespace miftah

int main(int argc, char** argv) {
  return miftah::run(std::span(argv, argc).subspan(1));
}
