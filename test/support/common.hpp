#pragma once

#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <future>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace miftah::test {

using namespace std::chrono_literals;
using Words = std::vector<std::string>;

constexpr size_t kKiB = 1024;
constexpr size_t kMiB = 1024 * kKiB;

// Only a hang should ever reach this, however busy the machine is.
constexpr std::chrono::seconds kPatience = 60s;

template <typename Condition>
bool eventually(const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

// Runs `work(0)` to `work(count - 1)`, each in a thread of its own, and passes on what one of them throws.
template <typename Work>
void at_once(size_t count, const Work& work) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (size_t i = 0; i < count; ++i) threads.push_back(std::async(std::launch::async, work, i));
  for (auto& thread : threads) thread.get();
}

// Passes on the result of a system call, or throws if it failed.
template <typename Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

class Descriptor {
 public:
  explicit Descriptor(int fd) : fd_(checked(fd, "new descriptor")) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  ~Descriptor() {
    if (fd_ >= 0) ::close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_;
};

inline bool contains(std::string_view text, std::string_view part) {
  return text.contains(part);
}

inline size_t occurrences(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

inline std::string repeat(std::string_view text, size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

inline std::string key(size_t number) {
  return "key:" + std::to_string(number);
}

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path).rdbuf();
  return std::move(bytes).str();
}

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path);
  file << bytes << std::flush;
}

}  // namespace miftah::test
