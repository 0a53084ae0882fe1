#include "test/support/process.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <ctime>
#include <stdexcept>

namespace miftah::test {
namespace {

std::vector<char*> null_terminated(Words& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

void inherit_environment(Words& environment) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('=') + 1);
    const auto overrides = [&](const std::string& given) { return given.starts_with(name); };
    if (!name.starts_with("MIFTAH_") && std::ranges::none_of(environment, overrides)) {
      environment.emplace_back(variable);
    }
  }
}

std::string captured(const Descriptor& file) {
  return read_file("/proc/self/fd/" + std::to_string(file.get()));
}

}  // namespace

Process::Process(Words command, Words environment)
    : output_(::memfd_create("stdout", MFD_CLOEXEC)), log_(::memfd_create("stderr", MFD_CLOEXEC)) {
  inherit_environment(environment);
  const std::vector<char*> arguments = null_terminated(command);
  const std::vector<char*> variables = null_terminated(environment);
  pid_ = checked(::fork(), "fork");
  if (pid_ != 0) return;

  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(output_.get(), STDOUT_FILENO);
  ::dup2(log_.get(), STDERR_FILENO);
  ::closefrom(STDERR_FILENO + 1);
  if (::chdir(working_directory().c_str()) == 0) ::execvpe(arguments[0], arguments.data(), variables.data());
  std::perror(arguments[0]);
  ::_exit(127);
}

Process::~Process() {
  if (!running()) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

bool Process::running() {
  int status = 0;
  if (!exit_status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
  return !exit_status_;
}

int Process::wait() {
  eventually([&] { return !running(); });
  if (!exit_status_) throw std::runtime_error("the process did not exit:\n" + log());
  return *exit_status_;
}

void Process::signal(int number) const {
  checked(::kill(pid_, number), "kill");
  if (number == SIGSTOP) checked(::waitpid(pid_, nullptr, WUNTRACED), "waitpid");
}

int Process::stop(int number) {
  if (running()) signal(number);
  return wait();
}

void Process::set_soft_limit(decltype(RLIMIT_NOFILE) resource, rlim_t value) const {
  rlimit limit{};
  checked(::prlimit(pid_, resource, nullptr, &limit), "prlimit");
  limit.rlim_cur = std::min(value, limit.rlim_max);
  checked(::prlimit(pid_, resource, &limit, nullptr), "prlimit");
}

std::string Process::output() const {
  return captured(output_);
}

std::string Process::log() const {
  return captured(log_);
}

std::filesystem::path Process::proc() const {
  return "/proc/" + std::to_string(pid_);
}

size_t Process::status(const std::string& field) const {
  const std::string text = read_file(proc() / "status");
  const size_t at = text.find('\n' + field + ':');
  if (at == std::string::npos) throw std::runtime_error("the process has no " + field);
  return std::stoul(text.substr(at + field.size() + 2));
}

size_t Process::descriptors() const {
  return std::distance(std::filesystem::directory_iterator(proc() / "fd"), {});
}

std::chrono::nanoseconds Process::cpu_time() const {
  clockid_t clock{};
  timespec used{};
  if (::clock_getcpuclockid(pid_, &clock) != 0) throw std::runtime_error("the process has no CPU clock");
  checked(::clock_gettime(clock, &used), "clock_gettime");
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

}  // namespace miftah::test
