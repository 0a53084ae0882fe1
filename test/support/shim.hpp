#pragma once

#include <filesystem>
#include <string>

#include "test/durability/shim/trace.hpp"
#include "test/support/common.hpp"
#include "test/support/temp_dir.hpp"

namespace miftah::test {

// Controls disk-shim.so in a server that is started with `environment()`.
class Shim {
 public:
  Words environment() const {
    const auto library = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "disk-shim.so";
    if (!std::filesystem::exists(library)) throw std::runtime_error(library.string() + " is not built");
    return {"LD_PRELOAD=" + library.string(), kShimVariable + ('=' + root()),
            "ASAN_OPTIONS=verify_asan_link_order=0"};
  }

  std::filesystem::path data() const { return root() + kShimData; }
  std::filesystem::path trace() const { return root() + kShimTrace; }
  std::filesystem::path fake_cgroup() const { return root() + kShimCgroup; }

  void start_tracing() const { write_file(trace(), ""); }
  void inject(Fault fault) const { write_file(root() + fault_file(fault), ""); }
  void clear(Fault fault) const { std::filesystem::remove(root() + fault_file(fault)); }

  void fail_allocations(uint32_t seed) const {
    write_file(root() + kShimSeed, std::to_string(seed));
    inject(Fault::NoMemory);
  }
  size_t failed_allocations() const { return read_file(root() + kShimShortages).size(); }

 private:
  std::string root() const { return root_.path(); }

  TempDir root_;
};

}  // namespace miftah::test
