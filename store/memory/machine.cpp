#include "store/memory/machine.hpp"

#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <bit>
#include <filesystem>
#include <fstream>
#include <limits>
#include <span>
#include <string>

#include "store/memory/memory.hpp"

namespace miftah {
namespace {

namespace fs = std::filesystem;

// A limit on any ancestor binds too. Inside a container only the topmost folders exist.
std::size_t lowest_limit(const fs::path& mount, fs::path group, const char* file) {
  std::size_t lowest = std::numeric_limits<std::size_t>::max();
  for (;; group = group.parent_path()) {
    if (std::size_t limit = 0; std::ifstream(mount / group / file) >> limit) lowest = std::min(lowest, limit);
    if (group.empty()) return lowest;
  }
}

}  // namespace

std::size_t resident_bytes() {
  std::size_t mapped_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * ::sysconf(_SC_PAGESIZE);
}

bool allows_huge_pages(const char* setting) {
  std::string choices;
  std::getline(std::ifstream(setting), choices);
  return !choices.empty() && !choices.contains("[never]");
}

std::size_t machine_bytes() {
  std::size_t bytes = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
  // Address space runs to as much as twice the data.
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; ::getrlimit(resource, &limit) == 0)
      bytes = std::min<std::size_t>(bytes, limit.rlim_cur / 2);
  }
  std::ifstream groups("/proc/self/cgroup");
  // Each line is "id:controllers:path"; cgroup version 2 names no controllers.
  for (std::string id, controllers, path;
       std::getline(std::getline(std::getline(groups, id, ':'), controllers, ':'), path);) {
    const fs::path group = fs::path(path).relative_path();
    for (const char* file : {"memory.max", "memory.high"}) {
      if (controllers.empty()) bytes = std::min(bytes, lowest_limit("/sys/fs/cgroup", group, file));
    }
    if (controllers.contains("memory")) {
      bytes = std::min(bytes, lowest_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return bytes;
}

void release_start_up_code() {
  const auto release = [](dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      const std::uintptr_t first = round_up(object->dlpi_addr + segment.p_vaddr, page_bytes());
      const std::uintptr_t end =
          (object->dlpi_addr + segment.p_vaddr + segment.p_memsz) & ~(page_bytes() - 1);
      if (first < end) ::madvise(std::bit_cast<void*>(first), end - first, MADV_DONTNEED);
    }
    return 0;
  };
  ::dl_iterate_phdr(release, nullptr);
}

}  // namespace miftah
